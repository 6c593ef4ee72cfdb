//! Loading the configuration, with the plugins that it and its state need.
//!
//! The first attempt knows only the built-in providers, and for most configurations it is the
//! last. It also finds out which plugins are used, and a second attempt is made with those.

use std::sync::Arc;

use groundplan_config::{Config, FetchedModule, Load, Requirements};
use groundplan_core::{Code, Diagnostic, Diagnostics, Files, PluginRequirement, Result};
use groundplan_sdk::{Pin, Provided};
use groundplan_state::State;

use super::Stack;
use crate::files::InputFiles;
use crate::project::Origin;
use crate::{Project, Providers};

/// A configuration as far as it can be loaded.
pub struct PartlyLoaded {
    /// If a plugin is missing, this is fit only to be validated.
    pub project: Result<Project>,
    /// Why plugins are missing.
    pub plugin_errors: Diagnostics,
}

impl PartlyLoaded {
    fn whole(self) -> Result<Project> {
        let Self {
            project,
            plugin_errors: mut errors,
        } = self;
        match errors.absorb(project) {
            Some(project) => errors.or(project),
            None => Err(errors),
        }
    }
}

impl Stack {
    /// The configuration, with no values for its variables. It installs the plugins that it uses.
    pub async fn load(&self) -> Result<Project> {
        self.load_from(Arc::new(self.disk())).await
    }

    /// The configuration, with the values that [`Stack::inputs`] finds.
    pub async fn load_with_inputs(&self) -> Result<Project> {
        let mut project = self.load().await?;
        project.inputs = self.inputs(&project)?;
        Ok(project)
    }

    /// Like [`Stack::load_with_inputs`], also with the plugins that only `state` needs.
    pub async fn load_for(&self, state: &State) -> Result<Project> {
        let mut project = self.load_with_inputs().await?;
        self.add_plugins_of(&mut project, state).await?;
        Ok(project)
    }

    /// Like [`Stack::load`], from other files than those on disk.
    pub async fn load_from(&self, files: Arc<dyn Files>) -> Result<Project> {
        self.load_partly_from(files).await.whole()
    }

    /// Like [`Stack::load`], but it goes on without the plugins that cannot be had.
    pub async fn load_partly(&self) -> PartlyLoaded {
        self.load_partly_from(Arc::new(self.disk())).await
    }

    /// Fetches the modules that are missing, and lists all that are not local. It installs no plugin.
    ///
    /// Each has its address, its source, and its version or commit.
    pub fn fetch_modules(&self) -> Result<Vec<FetchedModule>> {
        self.with_load(
            &self.disk(),
            &self.providers,
            groundplan_config::fetch_modules,
        )
    }

    /// What the modules say about providers, also if they have errors. It installs nothing.
    pub fn requirements(&self) -> Requirements {
        let (_, requirements) = self.load_built_in(&self.disk());
        requirements
    }

    /// Gives `project` the plugins of those objects in `state` that no longer have a block.
    pub async fn add_plugins_of(&self, project: &mut Project, state: &State) -> Result<()> {
        let config = &project.config;
        let mut objects: Vec<_> = state.plugin_objects().collect();
        // The plugin of its new type takes such an object over.
        objects.retain(|(at, _)| {
            config
                .moved(at)
                .is_none_or(|to| to.type_name == at.type_name)
        });
        let add_objects = |requirements: &mut Requirements| {
            let mut is_new = false;
            for (address, source) in &objects {
                is_new |= requirements.add_recorded(source, &address.type_name);
            }
            is_new
        };
        self.extend(project, add_objects).await?;
        project.follow_records(state);
        Ok(())
    }

    /// Gives `project` the plugin of a type that is to be imported, and may have no block yet.
    pub async fn add_plugin_for(&self, project: &mut Project, type_name: &Arc<str>) -> Result<()> {
        self.extend(project, |all| all.add_imported(type_name))
            .await
    }

    /// The built-in providers, with plugins that offer the types of `wanted`.
    pub async fn providers_with(&self, wanted: &[PluginRequirement]) -> Result<Providers> {
        let provided = self.provide(wanted).await;
        let providers = self.providers.with_plugins(provided.providers);
        provided.diagnostics.or(providers)
    }

    /// The built-in providers, with the plugins that a saved plan was made with.
    pub(super) async fn pinned_providers(&self, pins: &[Pin]) -> Result<Providers> {
        let mut plugins = Vec::new();
        if let Some(host) = &self.plugins {
            for pin in pins {
                plugins.push((pin.clone(), host.restore(pin, self.providers.all()).await?));
            }
        }
        Ok(self.providers.with_plugins(plugins))
    }

    /// Loads `project` again if `add` says that it has added to what is required.
    async fn extend(
        &self,
        project: &mut Project,
        add: impl FnOnce(&mut Requirements) -> bool,
    ) -> Result<()> {
        let Some(Origin {
            files,
            requirements,
        }) = &project.origin
        else {
            return Ok(());
        };
        let mut requirements = requirements.clone();
        if add(&mut requirements) {
            let extended = self.load_with_plugins(files.clone(), requirements).await;
            let mut extended = extended.whole()?;
            extended.inputs = std::mem::take(&mut project.inputs);
            *project = extended;
        }
        Ok(())
    }

    pub(super) async fn load_partly_from(&self, files: Arc<dyn Files>) -> PartlyLoaded {
        let (config, requirements) = self.load_built_in(&*files);
        if !requirements.plugins().is_ok_and(|wanted| wanted.is_empty()) {
            return self.load_with_plugins(files, requirements).await;
        }
        let origin = Origin {
            files,
            requirements,
        };
        PartlyLoaded {
            project: config.map(|config| self.project(self.providers.clone(), config, origin)),
            plugin_errors: Diagnostics::new(),
        }
    }

    fn load_built_in(&self, files: &dyn Files) -> (Result<Config>, Requirements) {
        self.with_load(
            files,
            &self.providers,
            groundplan_config::load_with_requirements,
        )
    }

    async fn load_with_plugins(
        &self,
        files: Arc<dyn Files>,
        requirements: Requirements,
    ) -> PartlyLoaded {
        let wanted = match requirements.plugins() {
            Ok(wanted) => wanted,
            Err(errors) => {
                return PartlyLoaded {
                    project: Err(errors),
                    plugin_errors: Diagnostics::new(),
                };
            }
        };
        let provided = self.provide(&wanted).await;
        let is_there = |it: &&PluginRequirement| {
            let mut pins = provided.providers.iter().map(|(pin, _)| pin);
            pins.any(|pin| pin.source == it.source)
        };
        let missing = wanted.iter().filter(|each| !is_there(each));
        let unavailable: Vec<Arc<str>> = missing.map(|it| it.name().into()).collect();
        let diagnostics = provided.diagnostics.into_iter();
        let (errors, warnings): (Vec<_>, Vec<_>) = diagnostics.partition(|it| it.is_error());

        let providers = self.providers.with_plugins(provided.providers);
        let config = self.with_load(&*files, &providers, |load| {
            let unavailable = &unavailable;
            groundplan_config::load(&Load {
                unavailable,
                ..*load
            })
        });
        let origin = Origin {
            files,
            requirements,
        };
        PartlyLoaded {
            project: config.map(|mut config| {
                config.warnings.extend(warnings);
                self.project(providers, config, origin)
            }),
            plugin_errors: Diagnostics(errors),
        }
    }

    async fn provide(&self, wanted: &[PluginRequirement]) -> Provided {
        match &self.plugins {
            Some(host) => host.provide(wanted, self.providers.all()).await,
            None => Provided {
                providers: Vec::new(),
                diagnostics: wanted.iter().map(no_host).collect(),
            },
        }
    }

    fn project(&self, providers: Providers, config: Config, origin: Origin) -> Project {
        let files = InputFiles::new(origin.files.clone());
        let mut project = Project::new(&self.workspace, providers, files, config);
        project.origin = Some(origin);
        project.open_leases = self.open_leases.clone();
        project
    }
}

fn no_host(wanted: &PluginRequirement) -> Diagnostic {
    let detail = format!("This stack has no plugins, and needs {}.", wanted.source);
    Diagnostic::error(Code::UnknownProvider, "Unknown provider", detail)
}
