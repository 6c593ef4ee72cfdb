//! Reading addresses from text.

use std::str::FromStr;
use std::sync::Arc;

use super::{Address, InstanceKey, Mode, ModulePath, ModuleStep, Target};
use crate::shared_key;

struct AddressParser<'a> {
    rest: &'a str,
}

impl AddressParser<'_> {
    /// Skips `prefix` if it comes next, and answers whether it did.
    fn eat(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else {
            return false;
        };
        self.rest = rest;
        true
    }

    fn expect(&mut self, prefix: &str) -> Option<()> {
        self.eat(prefix).then_some(())
    }

    /// Anything up to the next punctuation, so that every name that the language allows reads back.
    fn name(&mut self) -> Option<Arc<str>> {
        let is_end =
            |character: char| character.is_ascii() && !super::is_identifier_char(character);
        let (name, rest) = self
            .rest
            .split_at(self.rest.find(is_end).unwrap_or(self.rest.len()));
        self.rest = rest;
        (!name.is_empty()).then(|| shared_key(name))
    }

    /// The outer `None` is a malformed key, the inner one no key.
    fn key(&mut self) -> Option<Option<InstanceKey>> {
        if !self.eat("[") {
            return Some(None);
        }
        let key = if self.rest.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
            let name = strings.next()?.ok()?;
            self.rest = &self.rest[strings.byte_offset()..];
            InstanceKey::Name(name.into())
        } else {
            InstanceKey::Index(self.name()?.parse().ok()?)
        };
        self.expect("]").map(|()| Some(key))
    }

    fn target(&mut self) -> Option<Target> {
        let mut steps = Vec::new();
        while self.eat("module.") {
            steps.push(ModuleStep {
                name: self.name()?,
                key: self.key()?,
            });
            if self.rest.is_empty() {
                return Some(Target::Module(ModulePath(steps.into())));
            }
            self.expect(".")?;
        }
        let mode = if self.eat("data.") {
            Mode::Data
        } else if self.eat("ephemeral.") {
            Mode::Ephemeral
        } else {
            Mode::Managed
        };
        let type_name = self.name()?;
        self.expect(".")?;
        // All addresses in the root module share the default.
        let module = (!steps.is_empty()).then(|| ModulePath(steps.into()));
        let mut address = Address::new(module.unwrap_or_default(), mode, type_name, self.name()?);
        address.key = self.key()?;
        if self.eat(".object") {
            let InstanceKey::Name(object) = self.key()?? else {
                return None;
            };
            address.object = Some(object);
        }
        if self.eat(" (deposed object ") {
            address.deposed = Some(self.name()?);
            self.expect(")")?;
        }
        self.rest.is_empty().then_some(Target::Resource(address))
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        AddressParser { rest: text.trim() }.target().ok_or_else(|| {
            format!(
                "{text:?} is not an address. Write TYPE.NAME, TYPE.NAME[0], TYPE.NAME[\"key\"] \
                 or module.NAME, in single quotes if a shell would remove the double ones"
            )
        })
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse()? {
            Target::Resource(address) => Ok(address),
            Target::Module(_) => Err(format!(
                "{text:?} names a module, but a resource is needed here"
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_read_back_as_written() {
        for text in [
            "a.b",
            "data.a.b[3]",
            r#"module.m["x.y"].module.n.a.b["q\"]\n\u001b"].object["c/Role.rbac/ns/a:b"]"#,
            "a.b (deposed object 00ff)",
            "module.m[0]",
        ] {
            assert_eq!(text.parse::<Target>().unwrap().to_string(), text);
        }
        for text in [
            "",
            "a",
            "a.b[x]",
            "a.b[\"x]",
            "a.b.c",
            "module.m.",
            "a.b.object[0]",
        ] {
            assert!(text.parse::<Target>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_target_without_a_key_covers_every_instance() {
        let covers = |target: &str, address: &str| {
            target
                .parse::<Target>()
                .unwrap()
                .contains(&address.parse().unwrap())
        };
        assert!(covers("a.b", r#"a.b[1].object["k"]"#));
        assert!(covers("module.m", "module.m[2].module.n.a.b"));
        assert!(!covers("a.b[0]", "a.b[1]"));
        assert!(!covers("a.b", "module.m.a.b"));
    }
}
