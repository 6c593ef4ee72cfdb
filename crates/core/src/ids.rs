//! Names and ids that are stored as text, each with its own type so that they cannot be mixed up.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

use crate::shared_text;

/// Thousands of records have the same provider and the same tokens.
fn read_shared<'de, D: Deserializer<'de>>(from: D) -> Result<Arc<str>, D::Error> {
    Ok(shared_text(&String::deserialize(from)?))
}

macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(#[serde(deserialize_with = "read_shared")] Arc<str>);

        impl $name {
            pub fn new(text: impl Into<Arc<str>>) -> Self {
                Self(text.into())
            }

            /// The spelling that is stored.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

text_id! {
    /// Names a real thing, such as one Kubernetes object on one cluster, whatever its address is.
    ///
    /// It is unique among the objects of all providers, and never holds a secret.
    Identity
}

text_id! {
    /// Names something that one object provides and others need, such as a namespace.
    ///
    /// The engine orders changes by tokens, so that no provider has to schedule anything.
    Token
}

text_id! {
    /// The address of a provider block, such as `kubernetes` or `module.edge.kubernetes.west`.
    ProviderAddress
}

text_id! {
    /// The identity of a state. It is drawn at the first apply, and survives a move to another
    /// backend.
    Lineage
}

text_id! {
    /// Names one change to one object. It is in the journal before the change starts.
    OperationId
}

text_id! {
    /// Names one plan, so that a state can tell that it has applied it.
    PlanId
}

/// How a unique token is told from others in state.
const UNIQUE_PREFIX: &str = "unique:";

impl Token {
    /// A token for a name, key or address that only one object can hold at a time.
    ///
    /// An object that provides it is deleted before another one that provides it is written.
    pub fn unique(name: impl fmt::Display) -> Self {
        Self::new(format!("{UNIQUE_PREFIX}{name}"))
    }

    /// Whether [`Token::unique`] made it.
    pub fn is_unique(&self) -> bool {
        self.0.starts_with(UNIQUE_PREFIX)
    }
}

impl OperationId {
    /// The part that all the operations of one run share.
    pub fn run(&self) -> &str {
        self.0.split_once('-').map_or(&self.0, |(run, _)| run)
    }
}

impl Identity {
    /// The token that stands for the object with this identity.
    pub fn to_token(&self) -> Token {
        Token(self.0.clone())
    }
}
