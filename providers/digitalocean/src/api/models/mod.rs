//! The API's objects. Any field may be missing, since a narrow token hides some, and every
//! enumeration is a string, since the service adds to them.

/// Declares plain structs whose missing fields take their defaults.
macro_rules! records {
    ($($(#[$meta:meta])* $name:ident { $($(#[$field_meta:meta])* $field:ident: $ty:ty),* $(,)? })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        pub struct $name { $($(#[$field_meta])* pub $field: $ty),* }
    )*};
}

/// Names each object's envelope, and the field that is its id.
macro_rules! identified {
    ($($name:ident: $envelope:literal by $id:ident,)*) => {$(
        impl crate::api::Model for $name {
            const ENVELOPE: &'static str = $envelope;

            fn id(&self) -> String {
                self.$id.to_string()
            }
        }
    )*};
}

mod account;
mod compute;
mod kubernetes;
mod network;

pub use account::*;
pub use compute::*;
pub use kubernetes::*;
pub use network::*;

records! {
    /// A region, size or version inside another object.
    Slugged { slug: String }
}
