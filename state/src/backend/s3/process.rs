//! A profile's `credential_process`: a command that prints keys.

use async_trait::async_trait;
use groundplan_io::program::Program;
use groundplan_io::{Workspace, json};

use super::temporary::{KeySource, Keys};

pub(super) struct CredentialProcess {
    pub command: String,
    pub workspace: Workspace,
}

#[async_trait]
impl KeySource for CredentialProcess {
    async fn fetch(&self) -> Result<Keys, String> {
        let program = Program::new("sh", &self.workspace).arguments(["-c", &self.command]);
        let output = program
            .purpose("as the credential_process")
            .interactive()
            .run()
            .await;
        let output = output.map_err(|error| format!("the credential_process failed: {error}"))?;
        if !output.status.success() {
            return Err(format!(
                "the credential_process ended with {}",
                output.status
            ));
        }
        // The parser's own words might quote a key.
        json::parse(&output.stdout).map_err(|_| {
            "the credential_process printed no JSON with AccessKeyId and SecretAccessKey".to_owned()
        })
    }
}
