//! Finds and reads test files.

use std::collections::BTreeSet;
use std::sync::Arc;

use groundplan_core::{FileKind, Files, Result};
use groundplan_lang::{Attribute, Block};

use super::doubles::{MockProvider, OVERRIDE_KINDS, Override};
use super::run::{Run, read_variables};
use crate::findings::Findings;
use crate::section::Section;
use crate::source;

const KINDS: [(&str, usize); 4] = [
    ("run", 1),
    ("variables", 0),
    ("provider", 1),
    ("mock_provider", 1),
];

/// One `*.tftest.hcl` file.
pub struct TestFile {
    pub runs: Vec<Arc<Run>>,
    pub(super) variables: Vec<Attribute>,
    pub(super) providers: Vec<TestProvider>,
    pub(super) overrides: Vec<Override>,
}

/// A `provider` or `mock_provider` block.
#[derive(Clone)]
pub(super) struct TestProvider {
    pub block: Block,
    pub alias: Option<Arc<str>>,
    pub mock: Option<MockProvider>,
}

/// The paths of the test files in the root module's directory and in `directory`, sorted.
pub fn find_test_files(files: &dyn Files, directory: &str) -> Vec<String> {
    let mut paths = BTreeSet::new();
    for directory in [source::ROOT, directory] {
        for (name, kind) in files.list(directory).unwrap_or_default() {
            let native = name.strip_suffix(".json").map(|stem| format!("{stem}.hcl"));
            let native = native.as_ref().unwrap_or(&name);
            let is_test = native.ends_with(".tftest.hcl") || native.ends_with(".tofutest.hcl");
            if is_test && kind == FileKind::File && !source::is_editor_file(&name) {
                paths.insert(source::join(directory, &name));
            }
        }
    }
    // As in OpenTofu, `a.tofutest.hcl` stands in for `a.tftest.hcl`.
    let is_shadowed = |path: &String| {
        let other = path.replace(".tftest.", ".tofutest.");
        other != *path && paths.contains(&other)
    };
    paths
        .iter()
        .filter(|it| !is_shadowed(it))
        .cloned()
        .collect()
}

impl TestFile {
    pub fn read(files: &dyn Files, path: &str) -> Result<Self> {
        let file = source::read_file(files, path, false)?;
        let body = groundplan_lang::parse_file(&file)?;
        let mut findings = Findings::default();
        let kinds = [&KINDS[..], &OVERRIDE_KINDS].concat();
        let mut section = Section::merge(&file.span(0..0), &[body], &kinds, &mut findings);
        let mut test = Self {
            runs: Vec::new(),
            variables: read_variables(&mut section),
            providers: Vec::new(),
            overrides: Override::read_all(&mut section),
        };
        for block in [section.blocks("provider"), section.blocks("mock_provider")].concat() {
            test.add_provider(block, section.findings);
        }
        for block in section.blocks("run") {
            test.runs
                .push(Arc::new(Run::read(&block, section.findings)));
        }
        section.finish("A test file");
        findings.diagnostics.or(test)
    }

    fn add_provider(&mut self, block: Block, findings: &mut Findings) {
        let alias = Section::open(&block, &[], &mut Findings::default()).text("alias");
        let alias = alias.map(Arc::from);
        let mut others = self.providers.iter();
        if let Some(first) = others.find(|it| it.block.labels == block.labels && it.alias == alias)
        {
            findings.duplicate(&block.header, "this provider", &first.block.header);
        }
        let is_mock = &*block.kind == "mock_provider";
        let mock = is_mock.then(|| MockProvider::read(&block, findings));
        self.providers.push(TestProvider { block, alias, mock });
    }
}
