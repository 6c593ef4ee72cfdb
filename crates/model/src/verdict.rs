//! What comes of a test.

/// From the best to the worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    #[default]
    Skip,
    Pass,
    /// An assertion is false.
    Fail,
    /// The run could not be carried out, so the later runs of its file are skipped.
    Error,
}
