//! The variables that every test file starts from.

use std::collections::BTreeMap;

use groundplan_core::{Files, Result};
use groundplan_io::Environment;

use crate::inputs::{Assignment, Given, automatic_files, split_assignment};
use crate::{constant, source};

/// The values from the environment, from variable files and from flags.
///
/// None has to be declared, since it may be meant for a test file or for a run's own module.
#[derive(Clone, Default)]
pub struct GlobalVariables(pub(super) BTreeMap<String, Given>);

impl GlobalVariables {
    /// The variable files in `test_directory` come after those of the root module.
    pub fn read(
        files: &dyn Files,
        environment: &Environment,
        test_directory: &str,
        assignments: &[Assignment],
    ) -> Result<Self> {
        let mut variables = Self::default();
        for (key, text) in environment.texts() {
            if let Some(name) = key.strip_prefix("TF_VAR_") {
                variables.set_text(name, text);
            }
        }
        let of_tests = automatic_files(files, test_directory).unwrap_or_default();
        for path in [automatic_files(files, source::ROOT)?, of_tests].concat() {
            variables.read_file(files, &path)?;
        }
        for assignment in assignments {
            match assignment {
                Assignment::Var(text) => {
                    let (name, text) = split_assignment(text)?;
                    variables.set_text(name, text);
                }
                Assignment::File(path) => variables.read_file(files, path)?,
            }
        }
        Ok(variables)
    }

    fn set_text(&mut self, name: &str, text: &str) {
        self.0.insert(name.to_owned(), Given::Text(text.to_owned()));
    }

    fn read_file(&mut self, files: &dyn Files, path: &str) -> Result<()> {
        let file = source::read_file(files, path, true)?;
        for attribute in groundplan_lang::parse_file(&file)?.content(&[])?.attributes {
            let value = constant::evaluate(&attribute.expr, "A value in a variable file")?;
            self.0
                .insert(attribute.name.to_string(), Given::Value(Ok(value)));
        }
        Ok(())
    }
}
