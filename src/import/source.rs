//! Blocks as a person would write them.

use std::collections::HashMap;

use groundplan_core::schema::{Attribute, BlockSchema, Presence};
use groundplan_core::{Address, Code, Diagnostic, Mode, Path, Result, SourceFile, Value};
use groundplan_engine::Providers;
use groundplan_lang::{key_literal, literal};
use groundplan_sdk::FoundBlock;

/// A longer list gets a line for each item.
const LINE_WIDTH: usize = 80;

/// The formatted source of resource blocks.
pub fn blocks_source(providers: &Providers, blocks: &[FoundBlock]) -> Result<String> {
    let mut texts = Vec::new();
    for block in blocks {
        let FoundBlock {
            type_name, name, ..
        } = block;
        let Some(schema) = providers.type_schema(Mode::Managed, type_name) else {
            let detail = format!("An importer found a {type_name}, which is no type.");
            return Err(Diagnostic::error(Code::ProviderFault, "Provider fault", detail).into());
        };
        let body = BlockWriter::new(block).body(&schema.block, &block.config, &Path::default());
        texts.push(format!(
            "resource \"{type_name}\" \"{name}\" {{\n{body}}}\n"
        ));
    }
    let file = SourceFile::new("the new configuration", texts.join("\n"), false);
    groundplan_lang::format(&file)
}

/// A sensitive variable's block, and an empty line.
pub fn variable_block(name: &str) -> String {
    format!("variable \"{name}\" {{\n  type      = string\n  sensitive = true\n}}\n\n")
}

/// A provider block whose arguments are plain values.
pub fn provider_block(name: &str, settings: &Value) -> String {
    let fields = settings.as_fields().into_iter().flat_map(|it| it.iter());
    let arguments = fields.map(|(key, value)| format!("  {key} = {}\n", literal(value)));
    format!(
        "provider \"{name}\" {{\n{}}}\n",
        String::from_iter(arguments)
    )
}

/// An `import` block, after an empty line.
pub fn import_block(to: &Address, id: &str) -> String {
    let id = literal(&id.into());
    format!("\nimport {{\n  to = {to}\n  id = {id}\n}}\n")
}

/// Writes one block with no indentation, which the formatter then adds.
struct BlockWriter<'a> {
    /// The source text that is written in place of the value at a path.
    expressions: HashMap<&'a Path, &'a str>,
}

impl<'a> BlockWriter<'a> {
    fn new(block: &'a FoundBlock) -> Self {
        let expressions = block.expressions.iter();
        Self {
            expressions: expressions.map(|(path, text)| (path, &**text)).collect(),
        }
    }

    fn body(&self, schema: &BlockSchema, config: &Value, path: &Path) -> String {
        let mut text: String = schema
            .attributes
            .iter()
            .filter_map(|attribute| self.argument(attribute, config, path))
            .collect();
        for nested in &schema.blocks {
            let name = &*nested.name;
            let Some(given) = config.get(name) else {
                continue;
            };
            for (path, block) in nested_blocks(given, path.join(name)) {
                if !text.is_empty() {
                    text.push('\n');
                }
                let body = self.body(&nested.block, block, &path);
                text += &format!("{name} {{\n{body}}}\n");
            }
        }
        text
    }

    /// `None` for an attribute that need not be written.
    fn argument(&self, attribute: &Attribute, config: &Value, path: &Path) -> Option<String> {
        if attribute.presence == Presence::Computed {
            return None;
        }
        let name = &*attribute.name;
        let path = path.join(name);
        if let Some(expression) = self.expressions.get(&path) {
            return Some(format!("{name} = {expression}\n"));
        }
        let value = config.get(name)?;
        if value.is_null() || attribute.default.as_ref() == Some(value) {
            return None;
        }
        if value.has_secret() || attribute.is_secret() {
            return Some(format!("{name} = null # sensitive\n"));
        }
        Some(format!("{name} = {}\n", self.value(value, &path)))
    }

    fn value(&self, value: &Value, path: &Path) -> String {
        if let Some(expression) = self.expressions.get(path) {
            return (*expression).to_owned();
        }
        let parts: Vec<String> = value
            .children()
            .map(|(step, child)| self.value(child, &path.join(step)))
            .collect();
        if let Some(fields) = value.as_fields()
            && !fields.is_empty()
        {
            let mut entries = String::new();
            for (key, part) in fields.keys().zip(parts) {
                entries += &format!("{} = {part}\n", key_literal(key));
            }
            return format!("{{\n{entries}}}");
        }
        if value.as_items().is_none() {
            return literal(value);
        }
        let line = parts.join(", ");
        if line.len() > LINE_WIDTH || line.contains('\n') {
            format!("[\n{},\n]", parts.join(",\n"))
        } else {
            format!("[{line}]")
        }
    }
}

/// The blocks in the value of a nested block's name, which is one object or a sequence of them.
fn nested_blocks(given: &Value, path: Path) -> Vec<(Path, &Value)> {
    let mut blocks = Vec::new();
    if given.as_items().is_some() {
        for (step, block) in given.children() {
            blocks.push((path.join(step), block));
        }
    } else {
        blocks.push((path, given));
    }
    blocks.retain(|(_, block)| !block.is_null());
    blocks
}
