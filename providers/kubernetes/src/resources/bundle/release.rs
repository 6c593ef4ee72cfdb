//! Orders the objects of a chart around its hooks, and gives each its memo.

use groundplan_core::{Digest, Fields, Location, Token, Value};
use groundplan_sdk::{Desired, Need, Note, NoteKind};

use super::stages;
use crate::fleet::BlockOnCluster;
use crate::health::conditions::WaitConditions;
use crate::lifecycle::{ChartMemo, Hook, has_delete_policy};
use crate::manifest::order::OrderTokens;
use crate::object::reference::Reference;
use crate::sources::chart::{ChartOutput, Role, is_hook, is_run};
use crate::sources::rendered::is_same_object;
use crate::tree::Tree;

/// One object of a chart.
pub struct Member {
    pub object: Desired,
    pub role: Role,
}

/// The objects of one chart in one placement.
pub struct Release<'a> {
    pub members: Vec<Member>,
    pub block: &'a BlockOnCluster<'a>,
    /// Unique to the placement.
    pub scope: String,
    /// What the bundle repeats in each spec.
    pub settings: &'a Fields,
}

impl Member {
    /// Does what the role asks of the object alone.
    pub fn new(mut object: Desired, role: Role, chart: &ChartOutput, tokens: &OrderTokens) -> Self {
        object.keep |= role.keep;
        object.is_shared = role.is_from_crds;
        object.rests_on_live = chart.has_lookups;
        if let Some(release) = chart
            .legacy_release
            .as_ref()
            .filter(|_| role.stage == Some(0))
        {
            object.spec.put(&["release"], release.clone());
        }
        let is_hook = object.spec.get("manifest").is_some_and(is_hook);
        if role.stage.is_some_and(|stage| stage != 0) || is_hook {
            // A hook's stage replaces the usual order, which it may contradict.
            object.provides.retain(|token| !tokens.is_general(token));
            object
                .needs
                .retain(|need| !matches!(need, Need::Preferred(_)));
        }
        if is_hook && (role.hook.is_some() || chart.memo.is_none()) {
            // It is waited for even if the bundle's other objects are not.
            object.spec.take("", "wait");
        } else if is_hook
            && object.spec.get("wait").is_none()
            && !WaitConditions::of(&object.spec).is_empty()
        {
            // Helm waits only for Jobs and Pods, and a claim may not be bound before its pod starts.
            object.spec.put(&["wait"], false.into());
        }
        if let Some(hook) = &role.hook {
            object.spec.put(&["hook"], hook.to_value());
            object.keep = false;
            if hook.is_repeat {
                object.key = object.key.map(|key| format!("{key}/again").into());
                object.identity = None;
            }
        }
        if !role.redrawn.is_empty() {
            object.notes.push(Note {
                kind: NoteKind::Redrawn,
                text: format!(
                    "The chart draws {} again, so whatever holds the old value stops working. To \
                     keep it, set keep_random_values or give it as a value.",
                    role.redrawn.join(", ")
                ),
            });
        }
        Self { object, role }
    }

    fn manifest(&self) -> &Value {
        self.object.spec.get("manifest").unwrap_or(&Value::NULL)
    }

    fn runs_at(&self, event: &str) -> bool {
        self.role
            .hook
            .as_ref()
            .is_some_and(|hook| hook.event == event)
    }
}

impl Release<'_> {
    pub fn finish(mut self, chart: &ChartOutput) -> Vec<Desired> {
        if let Some(memo) = &chart.memo {
            self.name_cleanups(memo.revision);
            self.order_stages();
            self.gather_delete_hooks(memo);
            self.remember(memo);
        }
        self.members
            .into_iter()
            .map(|member| member.object)
            .collect()
    }

    fn token(&self, name: &str) -> Token {
        let scope = Digest::of(self.scope.as_bytes()).to_string();
        Token::new(format!("release:{}:{name}", &scope[..12]))
    }

    /// As under Helm, `hook-succeeded` deletes a hook once all those of its event have run.
    fn name_cleanups(&mut self, revision: u32) {
        for is_before in [true, false] {
            let runs = self.members.iter_mut().filter(|it| {
                it.role.hook.as_ref().is_some_and(|hook| {
                    hook.revision == revision && hook.event.starts_with("pre") == is_before
                })
            });
            let mut runs: Vec<_> = runs.collect();
            runs.sort_by_key(|it| it.role.stage);
            let finished = runs
                .iter()
                .map(|it| it.manifest())
                .filter(|it| has_delete_policy(it, "hook-succeeded"));
            let names = Value::tuple(finished.map(name_of));
            if let Some(last) = runs.pop() {
                last.object.spec.put(&["hook", "cleanup"], names);
            }
        }
    }

    /// Hooks go one at a time. Those that come last wait for the other objects to be written, and
    /// not to be ready, since a workload may need them to get ready.
    fn order_stages(&mut self) {
        let waits = self.block.request.config.is_true("chart.hooks_after_ready");
        let scope = self.scope.clone();
        let order = |members: &mut [Member], scope: &str, has_part: &dyn Fn(i64) -> bool| {
            let staged = members
                .iter_mut()
                .filter_map(|it| Some((it.role.stage?, &mut it.object)));
            stages::order(
                scope,
                staged.filter(|(stage, _)| has_part(*stage)).collect(),
            );
        };
        order(&mut self.members, &scope, &|stage| waits || stage <= 0);
        let last = self.members.iter().filter(|it| it.role.stage > Some(0));
        let from_last: Vec<Token> = last.flat_map(|it| it.object.provides.clone()).collect();
        if self.members.iter().all(|it| it.role.stage <= Some(0)) {
            return;
        }
        let written = self.token("written");
        for Member { object, role } in &mut self.members {
            if role.stage > Some(0) {
                object.needs.push(Need::Preferred(written.clone()));
            } else if role.stage == Some(0) {
                object.provides.push(written.clone());
                object.needs.retain(
                    |need| !matches!(need, Need::Preferred(token) if from_last.contains(token)),
                );
            }
        }
        order(&mut self.members, &format!("{scope} hooks"), &|stage| {
            !waits && stage != 0
        });
    }

    /// Makes one object of the hooks of each delete event. Objects are deleted in the reverse of
    /// the order in which they are made, so the one that runs first is made last.
    fn gather_delete_hooks(&mut self, memo: &ChartMemo) {
        let is_for_deletion =
            |it: &Member| it.role.hook.as_ref().is_some_and(Hook::is_for_deletion);
        let (hooks, others) = std::mem::take(&mut self.members)
            .into_iter()
            .partition::<Vec<_>, _>(is_for_deletion);
        self.members = others;
        let present = self.token("present");
        let made_last = self.token("pre-delete");
        let made_first = self.token("post-delete");
        let mut lists = Vec::new();
        for event in ["pre-delete", "post-delete"] {
            let own: Vec<&Member> = hooks.iter().filter(|it| it.runs_at(event)).collect();
            let Some(mut list) = self.list_of(event, &own, memo) else {
                continue;
            };
            for member in self
                .members
                .iter_mut()
                .filter(|it| it.manifest().text("kind") != Some("Namespace"))
            {
                let is_used = own
                    .iter()
                    .any(|hook| is_same_object(hook.manifest(), member.manifest()));
                if event == "pre-delete" {
                    member.object.provides.push(made_last.clone());
                } else if is_used && member.role.hook.is_none() && member.role.stage <= Some(-1) {
                    member.object.provides.push(present.clone());
                } else if member.role.stage.is_some() || member.role.hook.is_some() {
                    member
                        .object
                        .needs
                        .push(Need::Preferred(made_first.clone()));
                }
            }
            if event == "pre-delete" {
                list.object
                    .needs
                    .extend([&made_last, &made_first].map(|it| Need::Preferred(it.clone())));
            } else {
                list.object.provides.push(made_first.clone());
                list.object.needs.push(Need::Preferred(present.clone()));
            }
            lists.push(list);
        }
        self.members.extend(lists);
    }

    /// Deleting the object would run its hooks, so it stays once it exists, even with none.
    fn list_of(&self, event: &str, hooks: &[&Member], memo: &ChartMemo) -> Option<Member> {
        let key = format!(
            "{}/{event}-hooks/{}/{}",
            self.block.target.name, memo.namespace, memo.release
        );
        if hooks.is_empty()
            && !self
                .block
                .request
                .prior
                .iter()
                .any(|(it, _)| *it == Some(&key))
        {
            return None;
        }
        // A hook that lasts is there already, and has a record of its own.
        let is_there = |hook: &Value| {
            !is_run(hook)
                && self
                    .members
                    .iter()
                    .any(|it| is_same_object(it.manifest(), hook))
        };
        let items = hooks
            .iter()
            .map(|it| it.manifest())
            .filter(|it| !is_there(it));
        let list = [
            ("apiVersion", "v1".into()),
            ("kind", "List".into()),
            ("items", Value::tuple(items.cloned())),
        ];
        let hook = Hook::new(event, 0);
        let mut spec = self.settings.clone();
        spec.remove("wait");
        spec.insert("manifest", Value::object(list));
        spec.insert("hook", hook.to_value());
        let mut needs: Vec<Need> = Vec::new();
        for need in hooks.iter().flat_map(|it| &it.object.needs) {
            if !needs.contains(need) {
                needs.push(need.clone());
            }
        }
        Some(Member {
            object: Desired {
                key: Some(key.into()),
                needs,
                ..Desired::new(spec.into())
            },
            role: Role {
                template: hooks
                    .first()
                    .map(|it| it.role.template.clone())
                    .unwrap_or_default(),
                hook: Some(hook),
                ..Role::default()
            },
        })
    }

    fn remember(&mut self, memo: &ChartMemo) {
        let hooks = self.members.iter().filter_map(|it| it.role.hook.as_ref());
        let mut memo = ChartMemo {
            runs: hooks.filter(|hook| hook.revision == memo.revision).count(),
            lasting_hooks: self
                .members
                .iter()
                .filter(|it| it.role.is_lasting_hook())
                .count(),
            size: self.members.len(),
            ..memo.clone()
        };
        let mut capabilities = memo.capabilities.take();
        // A CRD may be another release's too, and then has no record here.
        self.members.sort_by_cached_key(|it| {
            (
                it.role.is_from_crds,
                it.role.hook.is_some(),
                it.object.key.clone(),
            )
        });
        let folder = self
            .block
            .request
            .config
            .text("chart.path")
            .filter(|it| !it.ends_with("gz"));
        for Member { object, role } in &mut self.members {
            object.source = source(folder, &role.template);
            let own = ChartMemo {
                template: role.template.clone(),
                stage: role.stage,
                keep: role.keep,
                is_from_crds: role.is_from_crds,
                capabilities: capabilities.take(),
                ..memo.clone()
            };
            object.made_from = Some(own.made_from());
            object.private = serde_json::to_value(own).unwrap_or_default();
        }
    }
}

/// The template's file. It has no line, since Helm does not say which one an object comes from.
fn source(folder: Option<&str>, template: &str) -> Option<Location> {
    let (_, inner) = template.split_once('/')?;
    let file = match folder {
        Some(folder) => format!(
            "{}/{inner}",
            folder.trim_start_matches("./").trim_end_matches('/')
        ),
        None => template.to_owned(),
    };
    Some(Location::whole(&file))
}

/// The least of a manifest that names its object.
fn name_of(manifest: &Value) -> Value {
    let Reference {
        namespace, name, ..
    } = Reference::of(manifest).unwrap_or_default();
    let mut named = Value::object(["apiVersion", "kind"].map(|it| (it, manifest.cloned_at(it))));
    named.put(&["metadata", "name"], name.into());
    if let Some(namespace) = namespace {
        named.put(&["metadata", "namespace"], namespace.into());
    }
    named
}
