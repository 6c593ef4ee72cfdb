//! A provider for an imaginary cloud, with the kinds of object that make recovery hard.
//!
//! A `sim_server` gets its id from the cloud, so creating it twice makes two. A `sim_files` expands
//! to named files that live on a server or in another file, vanish with it, and take a while to
//! become ready. A `sim_service` refers to nothing, and is ordered by tokens alone: it may need
//! another service to be ready, and may hold a port that no other can have.

use async_trait::async_trait;
use groundplan_core::schema::{Attribute, BlockSchema, ProviderSchema, ResourceSchema};
use groundplan_core::{Identity, Need, Path, Result, Token, Type, Value};
use groundplan_sdk::{
    ApplyContext, ApplyFailure, ApplyRequest, DeleteRequest, Desired, Effect, ExpandRequest,
    Expansion, Live, Object, PlanRequest, Planned, PlannedAction, Provider, ReadRequest, Readiness,
    Reading, RecoverRequest, ResourceDefinition, ResourceType, Write,
};

use super::universe::{Universe, injected};
use super::world::{CloudObject, Verb, World, text};

pub fn provider(universe: &Universe) -> Provider {
    let string = |name: &str| Attribute::optional(name, Type::String, "");
    let server = BlockSchema::of(vec![
        string("name"),
        string("image"),
        string("size"),
        string("peers"),
        Attribute::computed("id", Type::String, ""),
    ]);
    let files = BlockSchema::of(vec![
        string("host"),
        string("content"),
        Attribute::required("names", Type::list(Type::String), ""),
    ]);
    let service = BlockSchema::of(vec![
        string("name"),
        string("size"),
        string("needs"),
        string("port"),
        Attribute::computed("id", Type::String, ""),
    ]);
    let service = ResourceSchema::new("sim_service", "", service);
    let server = ResourceSchema::new("sim_server", "", server);
    let files = ResourceSchema {
        expands: true,
        ..ResourceSchema::new("sim_files", "", files)
    };
    let define = |schema, kind| {
        let universe = universe.clone();
        ResourceDefinition::new(schema, move |_| CloudType {
            universe: universe.clone(),
            kind,
        })
    };
    let schema = ProviderSchema::new("sim", BlockSchema::default());
    Provider::builder(schema, |_, _| Ok(()))
        .resource(define(server, ObjectKind::Server))
        .resource(define(files, ObjectKind::File))
        .resource(define(service, ObjectKind::Service))
        .build()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ObjectKind {
    Server,
    File,
    Service,
}

/// Any of the resource types.
struct CloudType {
    universe: Universe,
    kind: ObjectKind,
}

impl CloudType {
    /// Runs a change that may be refused, or lose its reply before or after it took effect.
    async fn change<T>(&self, act: impl FnOnce(&mut World) -> T) -> Result<T, ApplyFailure> {
        let lost_reply = || ApplyFailure::new(injected(), Effect::Unknown);
        let failure = self.universe.fails().then(|| self.universe.roll(3));
        match failure {
            Some(0) => Err(injected().into()),
            Some(1) => Err(lost_reply()),
            Some(_) => {
                self.universe.change(|now| act(&mut now.world)).await;
                Err(lost_reply())
            }
            None => Ok(self.universe.change(|now| act(&mut now.world)).await),
        }
    }
}

#[async_trait]
impl ResourceType for CloudType {
    async fn expand(&self, requests: &[ExpandRequest<'_>]) -> Vec<Result<Expansion>> {
        let expand = |request: &ExpandRequest| match self.kind {
            ObjectKind::Server => Ok(Expansion::of(Desired::new(request.config.clone()))),
            ObjectKind::File => Ok(expand_files(request.config)),
            ObjectKind::Service => Ok(Expansion::of(service(request.config))),
        };
        requests.iter().map(expand).collect()
    }

    async fn read(&self, requests: &[ReadRequest<'_>]) -> Vec<Result<Reading>> {
        let world = &self.universe.lock().now.world;
        requests
            .iter()
            .map(|request| Ok(read(world, request)))
            .collect()
    }

    async fn plan(&self, request: PlanRequest<'_>) -> Result<Planned> {
        let spec = &request.desired.spec;
        let Some(live) = request.reading.live().filter(|_| !request.replace) else {
            return Ok(Planned {
                action: PlannedAction::Create,
                attributes: with_id(spec, Value::unknown(Type::String)),
                ..Planned::default()
            });
        };
        let live = &live.attributes;
        let attributes = with_id(spec, text(live, "id").into());
        let mut immutable = ["image", "host"].into_iter();
        let action = match immutable.find(|name| spec.get(name) != live.get(name)) {
            Some(name) => PlannedAction::Replace(vec![Path::keys([name])]),
            None if attributes == *live => PlannedAction::NoOp,
            None => PlannedAction::Update,
        };
        Ok(Planned {
            action,
            attributes,
            ..Planned::default()
        })
    }

    async fn apply(&self, request: ApplyRequest<'_>) -> Result<Object, ApplyFailure> {
        let spec = request.spec;
        assert!(spec.is_wholly_known() && !spec.has_withheld(), "{spec:?}");
        let object = self.change(|world| write(world, &request)).await?;
        if request.write == Write::Create && self.universe.fails() {
            self.universe.lock().now.world.note(Verb::Taint, spec);
            return Err(ApplyFailure::new(
                injected(),
                Effect::Partial(Box::new(object)),
            ));
        }
        Ok(object)
    }

    async fn delete(&self, request: DeleteRequest<'_>) -> Result<(), ApplyFailure> {
        let id = request.prior.identity.as_ref().unwrap().as_str();
        let delete = |world: &mut World| {
            world.remove(id);
            world.note(Verb::Delete, &request.prior.spec);
        };
        self.change(delete).await
    }

    async fn recover(&self, request: RecoverRequest<'_>) -> Result<Option<Object>> {
        let world = &self.universe.lock().now.world;
        let mut objects = world.objects.iter();
        let found = objects.find(|(_, found)| found.operation == *request.operation);
        Ok(found.map(|(id, found)| Object {
            spec: request.spec.clone(),
            ..object(id, &found.spec)
        }))
    }

    fn readiness(&self) -> Option<&dyn Readiness> {
        Some(self)
    }
}

#[async_trait]
impl Readiness for CloudType {
    fn must_wait(&self, _: &Object) -> bool {
        self.kind != ObjectKind::Server
    }

    async fn wait(&self, object: &Object, _: &dyn ApplyContext) -> Result<(), ApplyFailure> {
        let id = object.identity.as_ref().unwrap().as_str();
        self.change(|world| world.unready.retain(|other| other != id))
            .await
    }
}

fn expand_files(config: &Value) -> Expansion {
    let host = config.get("host").unwrap();
    let content = config.get("content").unwrap();
    let mut expansion = Expansion::default();
    for name in config.get("names").unwrap().as_items().unwrap() {
        let spec = Value::object([
            ("host", host.clone()),
            ("content", content.clone()),
            ("name", name.clone()),
        ]);
        expansion.objects.push(Desired {
            key: name.as_str().map(Into::into),
            identity: file_id(&spec).map(Identity::new),
            container: host.as_str().map(Identity::new),
            ..Desired::new(spec)
        });
    }
    expansion
}

fn service(config: &Value) -> Desired {
    let set = |field| config.get(field).and_then(Value::as_str);
    let mut provides = vec![Token::new(text(config, "name"))];
    provides.extend(set("port").map(Token::unique));
    let needs = set("needs").map(|name| Need::Required(Token::new(name)));
    Desired {
        provides,
        needs: needs.into_iter().collect(),
        ..Desired::new(config.clone())
    }
}

fn read(world: &World, request: &ReadRequest) -> Reading {
    let id = match request.prior.and_then(|prior| prior.identity.as_ref()) {
        Some(identity) => Some(identity.to_string()),
        None => request.spec.and_then(file_id),
    };
    match id.and_then(|id| world.objects.get_key_value(&id)) {
        Some((id, found)) => Reading::Present(Live {
            attributes: with_id(&found.spec, id.as_str().into()),
            ..Live::default()
        }),
        None => Reading::Absent,
    }
}

fn write(world: &mut World, request: &ApplyRequest) -> Object {
    let spec = request.spec;
    let creates = request.write == Write::Create;
    world.writes += 1;
    let id = match request.live {
        Some(live) if !creates => text(&live.attributes, "id").to_owned(),
        _ => file_id(spec).unwrap_or_else(|| format!("object-{}", world.writes)),
    };
    assert_eq!(
        world.objects.contains_key(&id),
        !creates,
        "{id} is written as if it were not what it is"
    );
    assert!(
        file_id(spec).is_none() || world.objects.contains_key(text(spec, "host")),
        "{id} has no host"
    );
    world.assert_may_write(&id, spec);
    let written = CloudObject {
        spec: spec.clone(),
        operation: request.context.operation().clone(),
    };
    world.objects.insert(id.clone(), written);
    if spec.get("image").is_none() {
        world.unready.push(id.clone());
    }
    world.note(if creates { Verb::Create } else { Verb::Update }, spec);
    object(&id, spec)
}

/// `None` for anything but a file, and for a file whose container is not known yet.
fn file_id(spec: &Value) -> Option<String> {
    let host = spec.get("host")?.as_str()?;
    Some(format!("{host}/{}", text(spec, "name")))
}

fn with_id(spec: &Value, id: Value) -> Value {
    let mut attributes = spec.clone();
    attributes.fields_mut().unwrap().insert("id", id);
    attributes
}

fn object(id: &str, spec: &Value) -> Object {
    Object {
        identity: Some(Identity::new(id)),
        spec: spec.clone(),
        attributes: with_id(spec, id.into()),
        ..Object::default()
    }
}
