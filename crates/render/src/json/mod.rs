//! Terraform's JSON formats. Unlike Terraform's, they hold null in place of each secret.

mod diagnostic;
mod plan;
mod state;
mod stream;
mod values;
mod versions;

pub use diagnostic::diagnostic_json;
pub use plan::plan_json;
pub use state::{ProviderSource, state_json};
pub use stream::JsonStream;
pub use values::known;
pub use versions::TERRAFORM_VERSION;
