//! What a provider tells a person about a change, beyond its values.
//!
//! A provider writes the text in these types as a `String`. The engine masks it, and only the
//! masked form can go into a plan.

use serde::{Deserialize, Serialize};

use crate::{Redactor, Scrubbed, Value};

/// The cluster or host that an object is on, for people to read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(bound(
    serialize = "Text: Serialize + crate::redact::Storable",
    deserialize = "Text: Deserialize<'de>"
))]
pub struct Place<Text = String> {
    /// Such as `cluster`.
    pub kind: String,
    /// The name that the configuration gives it, which is also part of addresses.
    pub name: String,
    /// What people call it, if the configuration gives it no name of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<Text>,
    /// Such as the context and the server's address.
    pub description: Text,
}

impl Place<Scrubbed> {
    /// The name to show.
    pub fn title(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.name)
    }
}

impl Place {
    pub fn scrubbed(self, redactor: &Redactor) -> Place<Scrubbed> {
        Place {
            kind: self.kind,
            name: self.name,
            label: self.label.map(|it| redactor.scrub(&it)),
            description: redactor.scrub(&self.description),
        }
    }
}

/// The two sides of a diff, where they say more to a person than the attributes do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Preview {
    pub before: Value,
    pub after: Value,
}

/// Something that a reviewer should know about a change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(bound(
    serialize = "Text: Serialize + crate::redact::Storable",
    deserialize = "Text: Deserialize<'de>"
))]
pub struct Note<Text = String> {
    pub kind: NoteKind,
    /// One sentence.
    pub text: Text,
}

impl Note {
    pub fn scrubbed(self, redactor: &Redactor) -> Note<Scrubbed> {
        Note {
            kind: self.kind,
            text: redactor.scrub(&self.text),
        }
    }
}

/// How much a [`Note`] matters, from the most to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoteKind {
    DataLoss,
    /// A password, key or certificate is drawn again.
    Redrawn,
    /// Something restarts or powers off, and does not serve meanwhile.
    Restart,
    /// Pods are replaced in turn, while the others go on serving.
    Rollout,
    /// It takes the place of an object of the same block that has another name.
    Replacement,
    /// A chart's hook runs.
    Hook,
    Information,
}

/// Who should look into a failed change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureClass {
    /// A machine, network, API or credential failed.
    Infrastructure,
    /// The system works, and what was put on it was refused or does not run.
    Application,
}
