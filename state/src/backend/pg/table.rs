//! The table that holds the files of every workspace, one in each row.

use std::sync::Arc;

use async_trait::async_trait;
use groundplan_core::{Diagnostics, Result};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSqlOwned, Type};

use super::connection::{Database, Failure, Parameters};
use crate::backend::arguments::invalid;
use crate::backend::names::SUFFIX;
use crate::log::SNAPSHOTS;
use crate::store::{Store, unavailable};

/// PostgreSQL cuts a longer name short, and ours would then be Terraform's.
const LONGEST_NAME: usize = 63;

pub(super) struct Table {
    pub database: Database,
    pub schema: String,
    pub terraform_name: String,
    pub creates_schema: bool,
    pub creates_table: bool,
}

impl Table {
    pub fn own_name(&self) -> String {
        format!("{}_{SUFFIX}", self.terraform_name)
    }

    pub fn check_names(&self) -> Result<()> {
        for name in [&self.schema, &self.own_name()] {
            if name.len() > LONGEST_NAME || name.contains(char::is_control) {
                let detail =
                    format!("{name:?} is over {LONGEST_NAME} bytes, or has a control character.");
                return Err(invalid(detail).into());
            }
        }
        Ok(())
    }

    pub fn describe(&self, table: &str, workspace_name: &str) -> String {
        format!(
            "{} in {}.{table} as {workspace_name}",
            self.database.name(),
            self.schema
        )
    }

    pub async fn workspaces(&self) -> Result<Vec<String>> {
        let query = format!(
            "SELECT DISTINCT workspace FROM {} WHERE name LIKE '{SNAPSHOTS}/%'",
            self.ours()
        );
        self.column(&query, &[]).await
    }

    pub async fn terraform_state(&self, workspace_name: &str) -> Result<Option<Vec<u8>>> {
        let query = format!(
            "SELECT data FROM {} WHERE name = $1",
            self.qualified(&self.terraform_name)
        );
        let found: Vec<Option<String>> = self
            .column(&query, &[(&workspace_name, Type::TEXT)])
            .await?;
        Ok(found.into_iter().flatten().next().map(String::into_bytes))
    }

    fn ours(&self) -> String {
        self.qualified(&self.own_name())
    }

    fn qualified(&self, table: &str) -> String {
        format!("{}.{}", quote(&self.schema), quote(table))
    }

    /// The one column of a query's rows. A table that is not there yet has none.
    async fn column<T: FromSqlOwned>(
        &self,
        query: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<T>> {
        let rows = match self.database.query(query, parameters).await {
            Err(failure) if is_missing(&failure) => return Ok(Vec::new()),
            other => other.map_err(|failure| self.failed("read", &failure))?,
        };
        let values = rows
            .iter()
            .map(|row| row.try_get(0))
            .collect::<Result<_, _>>();
        values.map_err(|error| self.failed("read", &Failure::from(error)))
    }

    /// Runs a statement that writes, first making the table if that is missing. Returns its rows.
    async fn write(&self, statement: &str, parameters: Parameters<'_>) -> Result<usize> {
        let mut result = self.database.query(statement, parameters).await;
        if self.creates_table && result.as_ref().is_err_and(is_missing) {
            let created = self.create().await;
            result = self.database.query(statement, parameters).await;
            // Of two runs that create it at once one fails, and can use it all the same.
            if result.is_err() {
                result = created.and(result);
            }
        }
        result
            .map(|rows| rows.len())
            .map_err(|failure| self.failed("write", &failure))
    }

    async fn create(&self) -> Result<(), Failure> {
        let mut schema = Ok(Vec::new());
        if self.creates_schema {
            let statement = format!("CREATE SCHEMA IF NOT EXISTS {}", quote(&self.schema));
            schema = self.database.query(&statement, &[]).await;
        }
        // Someone who may not create a schema may still create a table in one that exists.
        match self.database.query(&self.definition(), &[]).await {
            Err(failure) => schema.and(Err(failure)),
            Ok(_) => Ok(()),
        }
    }

    fn definition(&self) -> String {
        format!(
            "CREATE TABLE IF NOT EXISTS {} (workspace text, name text, data bytea NOT NULL, \
             PRIMARY KEY (workspace, name))",
            self.ours()
        )
    }

    fn failed(&self, verb: &str, failure: &Failure) -> Diagnostics {
        let mut detail = format!("{}: {}.", self.database.name(), failure.reason);
        if is_missing(failure) {
            detail += &format!(
                " An administrator can make the table with:\n  {}",
                self.definition()
            );
        }
        unavailable(verb, detail)
    }
}

fn is_missing(failure: &Failure) -> bool {
    matches!(
        failure.code,
        Some(SqlState::UNDEFINED_TABLE | SqlState::INVALID_SCHEMA_NAME)
    )
}

fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The rows of one workspace.
pub(super) struct TableStore {
    pub table: Arc<Table>,
    pub workspace_name: String,
}

#[async_trait]
impl Store for TableStore {
    async fn create(&self, name: &str, bytes: &[u8]) -> Result<bool> {
        let statement = format!(
            "INSERT INTO {} (workspace, name, data) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING 1",
            self.table.ours()
        );
        let row: Parameters = &[
            (&self.workspace_name, Type::TEXT),
            (&name, Type::TEXT),
            (&bytes, Type::BYTEA),
        ];
        Ok(self.table.write(&statement, row).await? == 1)
    }

    async fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let query = format!(
            "SELECT data FROM {} WHERE workspace = $1 AND name = $2",
            self.table.ours()
        );
        let key: Parameters = &[(&self.workspace_name, Type::TEXT), (&name, Type::TEXT)];
        Ok(self.table.column(&query, key).await?.pop())
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>> {
        let query = format!(
            "SELECT name FROM {} WHERE workspace = $1 AND name LIKE $2",
            self.table.ours()
        );
        let pattern = format!("{folder}/%");
        let key: Parameters = &[(&self.workspace_name, Type::TEXT), (&pattern, Type::TEXT)];
        self.table.column(&query, key).await
    }

    async fn delete(&self, names: &[String]) -> Result<()> {
        let statement = format!(
            "DELETE FROM {} WHERE workspace = $1 AND name = ANY($2)",
            self.table.ours()
        );
        let keys: Parameters = &[
            (&self.workspace_name, Type::TEXT),
            (&names, Type::TEXT_ARRAY),
        ];
        self.table.write(&statement, keys).await.map(drop)
    }
}
