//! Reports what is being done to an object, with the run's secrets masked.

use std::time::Instant;

use groundplan_core::{Address, Redactor, Scrubbed, Value};
use groundplan_model::{Activity, Event, ProvisionerStage};

/// Where the events about objects go.
#[derive(Clone, Copy)]
pub(super) struct Events<'a> {
    sink: &'a (dyn Fn(Event) + Sync),
    redactor: &'a Redactor,
}

/// An activity that has been announced, and whose end has not.
#[must_use]
pub(super) struct Started<'a> {
    events: Events<'a>,
    address: &'a Address,
    activity: Activity,
    at: Instant,
}

impl<'a> Events<'a> {
    pub fn new(sink: &'a (dyn Fn(Event) + Sync), redactor: &'a Redactor) -> Self {
        Self { sink, redactor }
    }

    pub fn start(self, address: &'a Address, activity: Activity) -> Started<'a> {
        let at = Instant::now();
        (self.sink)(Event::Started {
            address: address.clone(),
            activity,
        });
        Started {
            events: self,
            address,
            activity,
            at,
        }
    }

    pub fn progress(self, address: &Address, message: &str) {
        (self.sink)(Event::Progress {
            address: address.clone(),
            message: self.redactor.scrub(message),
        });
    }

    pub fn output(self, address: &Address, line: &str) {
        (self.sink)(Event::Output {
            address: address.clone(),
            line: self.redactor.scrub(line),
        });
    }

    pub fn provisioner(self, address: &Address, kind: &'static str, stage: ProvisionerStage) {
        let address = address.clone();
        (self.sink)(Event::Provisioner {
            address,
            kind,
            stage,
        });
    }

    /// The attribute `id`, unless it is secret.
    fn id_in(self, attributes: &Value) -> Option<Scrubbed> {
        let id = attributes.get("id")?;
        if id.is_sensitive() || attributes.is_sensitive() {
            return None;
        }
        Some(self.redactor.scrub(id.as_str()?))
    }
}

impl Started<'_> {
    /// Announces the end of the activity, which gave the object's attributes or failed.
    pub fn end<E>(self, result: Result<&Value, E>) {
        let address = self.address.clone();
        let activity = self.activity;
        let elapsed = self.at.elapsed();
        let event = match result {
            Ok(attributes) => Event::Finished {
                address,
                activity,
                elapsed,
                id: self.events.id_in(attributes),
            },
            Err(_) => Event::Failed {
                address,
                activity,
                elapsed,
            },
        };
        (self.events.sink)(event);
    }
}
