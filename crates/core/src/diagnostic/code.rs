//! The kinds of problem that a diagnostic can report.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

macro_rules! codes {
    ($($variant:ident = $name:literal: $meaning:literal,)*) => {
        /// What kind of problem a diagnostic reports.
        ///
        /// Scripts read the names in JSON output, so a released name never changes or goes away.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Code {
            $(#[doc = $meaning] $variant,)*
        }

        impl Code {
            /// Every code, in the order of the reference page.
            pub const ALL: &[Code] = &[$(Code::$variant,)*];

            /// The name in JSON output and saved plans.
            pub fn name(self) -> &'static str {
                match self {
                    $(Code::$variant => $name,)*
                }
            }

            /// One sentence for the reference page.
            pub fn meaning(self) -> &'static str {
                match self {
                    $(Code::$variant => $meaning,)*
                }
            }
        }
    };
}

codes! {
    // Files and the language.
    InvalidEncoding = "invalid_encoding": "A file is not UTF-8 or UTF-16 text.",
    InvalidSyntax = "invalid_syntax": "A file or an expression cannot be parsed.",
    UnfinishedSyntax = "unfinished_syntax": "A heredoc, template or comment is never closed.",
    AmbiguousYaml = "ambiguous_yaml": "YAML has a key that repeats, or that is not read as it looks.",
    LimitExceeded = "limit_exceeded": "Something is over a stated limit of size, number or nesting.",
    InvalidExpression = "invalid_expression": "An expression cannot be evaluated.",
    InvalidReference = "invalid_reference": "A reference is malformed, or names nothing that it could.",
    UndeclaredReference = "undeclared_reference": "A reference names something that is not declared.",
    UnknownFunction = "unknown_function": "No function has this name.",
    FunctionFailed = "function_failed": "A function refused its arguments.",
    WrongType = "wrong_type": "A value does not have the type that is needed.",
    NotKnownYet = "not_known_yet": "A value is needed now, and is known only after apply.",

    // The configuration.
    NoConfiguration = "no_configuration": "The directory has nothing to work on.",
    InvalidBlock = "invalid_block": "A block is malformed, or is not allowed where it stands.",
    InvalidArgument = "invalid_argument": "An argument has a value that is not accepted.",
    MissingArgument = "missing_argument": "A required argument or block is absent.",
    UnsupportedArgument = "unsupported_argument": "A block has no argument of this name.",
    UnsupportedFeature = "unsupported_feature": "The configuration uses something that Groundplan does not have.",
    UnsupportedVersion = "unsupported_version": "The configuration asks for another version of Groundplan.",
    Deprecated = "deprecated": "The configuration uses something that is deprecated.",
    DuplicateDeclaration = "duplicate_declaration": "Something is declared or set twice.",
    UnknownProvider = "unknown_provider": "No provider has this name.",
    UnknownType = "unknown_type": "No provider has this resource type or data source.",
    MissingProvider = "missing_provider": "A provider block that is needed is not in the configuration.",
    InvalidModule = "invalid_module": "A module cannot be found or called.",
    InvalidVariable = "invalid_variable": "A variable is given a value that it does not accept, or is not declared.",
    MissingVariable = "missing_variable": "A required variable has no value.",
    ConditionFailed = "condition_failed": "A precondition, postcondition, validation or check does not hold.",
    Cycle = "cycle": "Blocks or changes wait for one another.",
    InvalidMove = "invalid_move": "An object cannot be moved or removed as asked.",
    InvalidManifest = "invalid_manifest": "A manifest, chart, override or patch cannot be used.",
    NothingMatches = "nothing_matches": "An address, pattern or selector matches nothing.",

    // Secrets.
    EphemeralNotAllowed = "ephemeral_not_allowed": "An ephemeral value is used where it would be stored.",
    SecretExposed = "secret_exposed": "A secret is used where it would be shown.",
    SecretUnavailable = "secret_unavailable": "A secret is needed, and only its digest is at hand.",
    DecryptionFailed = "decryption_failed": "A file, state or saved plan cannot be decrypted.",
    InvalidEncryption = "invalid_encryption": "The encryption settings are missing or wrong.",

    // Plans and applies.
    DuplicateObject = "duplicate_object": "Two blocks, states or tools claim one object.",
    DeletionRefused = "deletion_refused": "A guard, or something that still needs the object, forbids deleting it.",
    ChangeRefused = "change_refused": "The change cannot be made safely, or the live system refuses it.",
    ObjectNotFound = "object_not_found": "Something that must exist does not.",
    ObjectChanged = "object_changed": "An object changed between the plan and the write.",
    NotReady = "not_ready": "An object failed, or did not become ready in time.",
    WrongTarget = "wrong_target": "A cluster, host or account is not the one that was recorded.",
    PartialResult = "partial_result": "Something was left out, or could not be checked.",
    TargetingInEffect = "targeting_in_effect": "`-target` or `-exclude` leaves part of the configuration out of the plan.",
    LeftBehind = "left_behind": "An interrupted or forgotten change may have left something behind.",
    UnknownOutcome = "unknown_outcome": "A create was cut short, and only the user can tell whether its object exists.",
    ServerWarning = "server_warning": "The live system gave a warning, or needs attention.",
    ImportFailed = "import_failed": "Something cannot be imported.",
    StalePlan = "stale_plan": "Something that a saved plan rests on has changed.",
    WrongPlan = "wrong_plan": "The plan was applied already, or is for another state.",
    DamagedPlan = "damaged_plan": "A saved plan cannot be read.",
    NotReviewed = "not_reviewed": "The plan is not the one that was reviewed.",
    ForbiddenChange = "forbidden_change": "The plan has a kind of change that `-fail-on` forbids.",
    ApprovalNeeded = "approval_needed": "Nobody could be asked to approve.",
    Cancelled = "cancelled": "The user declined or interrupted the run.",
    ProviderChanged = "provider_changed": "A record belongs to another provider than the one that now serves its type.",
    InvalidLockFile = "invalid_lock_file": "`.terraform.lock.hcl` is damaged, or does not fit the configuration.",
    PluginFailed = "plugin_failed": "A plugin did not start, crashed or gave no answer.",
    PluginError = "plugin_error": "A plugin reported an error.",
    PluginWarning = "plugin_warning": "A plugin reported a warning.",
    ProviderFault = "provider_fault": "A provider broke its contract, for example by not doing what it planned.",

    // State.
    InvalidBackend = "invalid_backend": "The backend's settings are wrong, or its store is not suitable.",
    BackendChanged = "backend_changed": "The state is somewhere other than where this directory looks.",
    InvalidWorkspace = "invalid_workspace": "A workspace cannot be named, made, selected or deleted as asked.",
    TerraformState = "terraform_state": "Terraform's state is in the way, or cannot be read.",
    NoState = "no_state": "There is no such state or serial.",
    NoRevision = "no_revision": "There is no earlier apply that a rollback could return to.",
    InvalidStack = "invalid_stack": "Stacks cannot be found, ordered or told apart.",
    StackBlocked = "stack_blocked": "A stack was left out, because one that comes before it failed or is not healthy.",
    InvalidPolicy = "invalid_policy": "A policy cannot be read, compiled or run to its end.",
    PolicyDenied = "policy_denied": "A policy denies the plan.",
    Held = "held": "A hold keeps an object as it is, or something waits for such an object.",
    StateAtRisk = "state_at_risk": "The state would be lost or overwritten.",
    StateUnavailable = "state_unavailable": "The state cannot be read or written.",
    DamagedState = "damaged_state": "The state or its lock is damaged.",
    NewerFormat = "newer_format": "A newer release wrote this state, record or plan.",
    Locked = "locked": "Another run holds the lock or the lease.",
    LockLost = "lock_lost": "This run no longer holds the lock or the lease.",

    // The world outside.
    HostUnreachable = "host_unreachable": "A host does not answer, and `-skip-unreachable` can leave it out.",
    ConnectionFailed = "connection_failed": "A server or a machine cannot be reached.",
    UntrustedHost = "untrusted_host": "A host's key is unknown or has changed.",
    AccessDenied = "access_denied": "Credentials are missing, wrong or not sufficient.",
    RequestFailed = "request_failed": "A server refused a request, or gave an answer that makes no sense.",
    DownloadFailed = "download_failed": "A plugin, a module or a file cannot be fetched, or is not what its digest says.",
    CommandFailed = "command_failed": "A program cannot be run, or it failed.",
    FileError = "file_error": "A local file cannot be read or written.",
    SystemError = "system_error": "The operating system refused something, such as random numbers.",
    InvalidUsage = "invalid_usage": "The command line is wrong.",
    Unspecified = "unspecified": "A saved plan from another release gave no code that this one knows.",
}

#[expect(
    clippy::derivable_impls,
    reason = "the macro has no place for the mark"
)]
impl Default for Code {
    fn default() -> Self {
        Self::Unspecified
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Code {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        let known = Self::ALL.iter().find(|code| code.name() == name);
        Ok(known.copied().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_code_comes_back_from_its_name_and_an_unknown_name_is_no_error() {
        for code in Code::ALL {
            let stored = serde_json::to_string(code).unwrap();
            assert_eq!(serde_json::from_str::<Code>(&stored).unwrap(), *code);
        }
        let later: Code = serde_json::from_str("\"from_a_later_release\"").unwrap();
        assert_eq!(later, Code::Unspecified);
    }
}
