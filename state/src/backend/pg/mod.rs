//! State in a table of PostgreSQL, beside the one that Terraform would use.

mod connection;
mod table;
mod tls;

use std::sync::Arc;

use async_trait::async_trait;
use connection::Database;
use groundplan_core::schema::{Attribute, BlockSchema};
use groundplan_core::{Result, Type};
use groundplan_io::Workspace;
use table::{Table, TableStore};

use super::arguments::{Arguments, lease_attribute, timeout_attribute};
use super::driver::Driver;
use crate::lock::{LeaseLock, Lock, NumberedFiles};
use crate::store::Store;

pub(super) fn schema() -> BlockSchema {
    let text = |name, description| Attribute::optional(name, Type::String, description);
    let flag = |name, description| Attribute::optional(name, Type::Bool, description);
    BlockSchema::of(vec![
        text(
            "conn_str",
            "A URL, or settings such as `host=db user=ci`. Default: `PG_CONN_STR`.",
        )
        .sensitive(),
        text(
            "schema_name",
            "Default: `PG_SCHEMA_NAME`, or `terraform_remote_state`.",
        ),
        text(
            "table_name",
            "The state goes in `NAME_groundplan`. Default: `PG_TABLE_NAME`, or `states`.",
        ),
        flag("skip_schema_creation", "The schema exists already."),
        flag("skip_table_creation", "The table exists already."),
        text("index_name", "Accepted, and without effect."),
        flag("skip_index_creation", "Accepted, and without effect."),
        lease_attribute(),
        timeout_attribute(),
    ])
}

pub(super) struct PgDriver {
    table: Arc<Table>,
    lease_seconds: u16,
}

impl PgDriver {
    pub fn new(arguments: &Arguments, workspace: &Workspace) -> Result<Self> {
        let variable = |name: &str| {
            workspace
                .environment
                .get(&format!("PG_{}", name.to_uppercase()))
        };
        let text = |name| arguments.text(name).or(variable(name));
        let flag = |name| {
            arguments
                .flag(name)
                .unwrap_or(matches!(variable(name), Some("1" | "true")))
        };
        let settings = text("conn_str").unwrap_or_default();
        let table = Table {
            database: Database::new(settings, arguments.request_timeout()?, workspace)?,
            schema: text("schema_name")
                .unwrap_or("terraform_remote_state")
                .to_owned(),
            terraform_name: text("table_name").unwrap_or("states").to_owned(),
            creates_schema: !flag("skip_schema_creation"),
            creates_table: !flag("skip_table_creation"),
        };
        table.check_names()?;
        Ok(Self {
            table: Arc::new(table),
            lease_seconds: arguments.lease_seconds()?,
        })
    }
}

#[async_trait]
impl Driver for PgDriver {
    fn location(&self, workspace_name: &str) -> String {
        self.table.describe(&self.table.own_name(), workspace_name)
    }

    fn store(&self, workspace_name: &str) -> Arc<dyn Store> {
        Arc::new(TableStore {
            table: self.table.clone(),
            workspace_name: workspace_name.to_owned(),
        })
    }

    /// A lease, and not an advisory lock, which a pooler may hand to another client.
    fn lock(&self, workspace_name: &str) -> Box<dyn Lock> {
        let files = NumberedFiles::new(self.store(workspace_name), self.location(workspace_name));
        Box::new(LeaseLock {
            store: Arc::new(files),
            seconds: self.lease_seconds,
        })
    }

    async fn workspaces(&self) -> Result<Vec<String>> {
        self.table.workspaces().await
    }

    async fn terraform_state(&self, workspace_name: &str) -> Result<Option<(String, Vec<u8>)>> {
        let location = self
            .table
            .describe(&self.table.terraform_name, workspace_name);
        let found = self.table.terraform_state(workspace_name).await?;
        Ok(found.map(|bytes| (location, bytes)))
    }
}
