//! State: its backends, locks, crashes and commands.

/// Runs each named function, which takes a [`place::Place`], once on each backend.
macro_rules! on_each_backend {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::state::place::Place;

            #[test]
            fn local() {
                super::$test(&Place::local());
            }

            #[test]
            fn s3() {
                super::$test(&Place::s3());
            }

            #[test]
            fn kubernetes() {
                super::$test(&Place::kubernetes());
            }

            #[test]
            fn pg() {
                super::$test(&Place::pg());
            }

            #[test]
            fn http() {
                super::$test(&Place::http());
            }
        }
    )*};
}

mod backends;
mod cloud;
mod commands;
mod configuration;
mod crashes;
mod formats;
mod http;
mod outages;
pub mod place;
mod relay;
mod roles;
pub mod running;
