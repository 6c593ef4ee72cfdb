//! Works out what there is to import.

use clap::ArgMatches;
use groundplan_core::{Address, Code, Diagnostic, Files, Mode, ModulePath, Result, Value};
use groundplan_engine::{Disk, Import, ImportSurvey, PlanOptions, Project};
use groundplan_kubernetes::{CLUSTER_IMPORTER, OBJECTS_OPTION, PROVIDER_NAME as KUBERNETES};
use groundplan_sdk::{FoundBlock, FoundVariable, Skipped};
use groundplan_state::{Backend, State};

use super::args::{self, ImportSubject};
use super::status::StatusLine;
use crate::cli::terminal::Terminal;
use crate::import::{Takeover, provider_block, removed_blocks, unused_name};

/// All that a search turned up.
#[derive(Default)]
pub struct Found {
    /// What the file for the new blocks is named after.
    pub stem: String,
    pub blocks: Vec<FoundBlock>,
    /// The imports of the new blocks come last.
    pub imports: Vec<Import>,
    /// The files that the blocks name, each with its content.
    pub files: Vec<(String, Vec<u8>)>,
    /// The blocks of each of these names go into a file of that name.
    pub in_own_files: Vec<String>,
    pub variables: Vec<FoundVariable>,
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<Diagnostic>,
}

impl Found {
    pub fn imports_of_new_blocks(&self) -> &[Import] {
        &self.imports[self.imports.len() - self.blocks.len()..]
    }

    /// Whether there are new variables. An importer declares one for each secret of its blocks.
    pub fn declares_variables(&self) -> bool {
        let declares = |(path, content): &(String, Vec<u8>)| {
            path.ends_with(".tf") && String::from_utf8_lossy(content).contains("variable \"")
        };
        !self.variables.is_empty() || self.files.iter().any(declares)
    }

    fn add_block(&mut self, block: FoundBlock) {
        let to = Address::new(
            ModulePath::default(),
            Mode::Managed,
            block.type_name.clone(),
            block.name.as_str().into(),
        );
        self.imports.push(by_id(to, block.id.clone()));
        self.blocks.push(block);
    }
}

fn by_id(to: Address, id: String) -> Import {
    Import {
        to,
        id,
        identity: None,
        remembered: None,
    }
}

/// Searches without writing anything.
pub struct Finder<'a> {
    pub project: &'a Project,
    pub backend: &'a Backend,
    pub state: &'a State,
    pub terminal: &'a Terminal,
}

impl Finder<'_> {
    pub async fn find(&self, subject: &ImportSubject, options: &PlanOptions) -> Result<Found> {
        let survey = self.project.survey(self.state, options).await?;
        let mut found = Found {
            stem: "imported".to_owned(),
            ..Found::default()
        };
        match subject {
            // A plan reads the import blocks itself.
            ImportSubject::ImportBlocks | ImportSubject::TerraformCheck => {}
            ImportSubject::One { to, id } => {
                self.check_destination(to)?;
                let import = by_id(to.clone(), id.clone());
                if survey.has_block(to) {
                    found.imports.push(import);
                } else {
                    found.add_block(survey.describe(&import).await?);
                }
            }
            ImportSubject::Importer { name, flags } => {
                refuse_pending_imports(&survey)?;
                if let Some(search) = self.search_for(name, flags) {
                    self.discover(search, &survey, &mut found).await?;
                }
            }
            ImportSubject::Terraform { state_file } => {
                refuse_pending_imports(&survey)?;
                self.take_over(state_file.as_deref(), &survey, &mut found)
                    .await?;
            }
        }
        Ok(found)
    }

    fn check_destination(&self, to: &Address) -> Result<()> {
        let mut recorded = self.state.records.keys();
        let problem = if to.mode == Mode::Data || *to != to.instance() {
            "Name a resource instance: a data source or a single object of an instance cannot be \
             imported."
        } else if recorded.any(|address| address.instance() == *to) {
            "State holds an object there already. To put another in its place, run `groundplan \
             state rm` first."
        } else {
            return Ok(());
        };
        let error = Diagnostic::error(Code::ImportFailed, "Cannot import to this address", problem);
        Err(error.about(to).into())
    }

    /// The search that a subcommand of `import` stands for.
    fn search_for(&self, name: &str, flags: &ArgMatches) -> Option<Search<'_>> {
        for provider in self.project.providers().schemas() {
            if let Some(importer) = provider.importers.iter().find(|it| &*it.name == name) {
                return Some(Search {
                    provider: &provider.name,
                    importer: &importer.name,
                    options: args::options(importer, flags),
                });
            }
        }
        None
    }

    async fn discover(
        &self,
        search: Search<'_>,
        survey: &ImportSurvey<'_>,
        found: &mut Found,
    ) -> Result<()> {
        let status = StatusLine::new(self.terminal);
        let progress = |message: &str| status.show(message);
        let discovery = survey
            .discover(search.provider, search.importer, &search.options, &progress)
            .await?;
        found.stem = search.importer.to_owned();
        for (to, id) in discovery.extended {
            found.imports.push(by_id(to, id));
        }
        for block in discovery.blocks {
            found.add_block(block);
        }
        found.files.extend(discovery.files);
        found.in_own_files = discovery.in_own_files;
        found.variables = discovery.variables;
        let is_pinned = discovery.provider_settings.is_null()
            || self.project.config.has_provider_block(search.provider);
        if !is_pinned && !found.blocks.is_empty() {
            let source = provider_block(search.provider, &discovery.provider_settings);
            found.files.push((
                unused_name("providers", self.project.workspace()),
                source.into_bytes(),
            ));
        }
        found.skipped.extend(discovery.skipped);
        found.warnings.extend(discovery.warnings);
        Ok(())
    }

    async fn take_over(
        &self,
        state_file: Option<&str>,
        survey: &ImportSurvey<'_>,
        found: &mut Found,
    ) -> Result<()> {
        let (location, bytes) = self.terraform_state(state_file).await?;
        let instances = groundplan_state::terraform_instances(&location, &bytes)?;
        let takeover = Takeover::of(instances, self.project, self.state);
        found.imports = takeover.imports;
        found.skipped = takeover.staying;
        found.warnings = takeover.warnings;
        if !takeover.kubernetes_objects.is_empty() {
            let objects = Value::tuple(takeover.kubernetes_objects);
            let search = Search {
                provider: KUBERNETES,
                importer: CLUSTER_IMPORTER,
                options: Value::object([(OBJECTS_OPTION, objects)]),
            };
            self.discover(search, survey, found).await?;
        }
        // If Terraform keeps anything, it must be told to let go of the rest.
        if !found.skipped.is_empty() {
            let path = unused_name("for-terraform/removed", self.project.workspace());
            let source = removed_blocks(&takeover.taken, &found.skipped);
            found.files.push((path, source.into_bytes()));
        }
        Ok(())
    }

    /// Where Terraform's state is, and its content.
    async fn terraform_state(&self, file: Option<&str>) -> Result<(String, Vec<u8>)> {
        if let Some(path) = file {
            let disk = Disk::new(self.project.workspace());
            let bytes = disk.read(path).map_err(|error| {
                let detail = format!("{path}: {error}.");
                Diagnostic::error(Code::FileError, "Cannot read Terraform's state", detail)
            })?;
            return Ok((path.to_owned(), bytes.to_vec()));
        }
        self.backend.terraform_state().await?.ok_or_else(|| {
            let detail = "This configuration's backend holds none. Run `terraform state pull > \
                          old.tfstate` where it is, then `groundplan import terraform old.tfstate` \
                          here.";
            Diagnostic::error(Code::NoState, "No Terraform state", detail).into()
        })
    }
}

/// One run of a provider's importer.
struct Search<'a> {
    provider: &'a str,
    importer: &'a str,
    options: Value,
}

fn refuse_pending_imports(survey: &ImportSurvey) -> Result<()> {
    let Some(Import { to, .. }) = survey.pending_imports().next() else {
        return Ok(());
    };
    let detail = format!(
        "An import block for {to} is not recorded yet, so its object would be found a second time. \
         Run `groundplan import` with no argument first."
    );
    Err(Diagnostic::error(Code::ImportFailed, "An import is unfinished", detail).into())
}
