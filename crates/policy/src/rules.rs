//! Which rules count, and what their results mean.

use std::collections::BTreeSet;

use groundplan_core::Result;
use regorus::Engine;
use regorus::unstable::{Expr, Module, Rule, RuleHead};
use serde_json::Value as Json;

use crate::sources::Sources;
use crate::{calls, failed, functions, invalid, walks};

/// The messages of the rules that had something to say, sorted.
#[derive(Debug, Default)]
pub struct Verdict {
    /// How many names of rules were asked.
    pub rules: usize,
    pub denials: BTreeSet<String>,
    pub warnings: BTreeSet<String>,
}

pub(crate) fn evaluate(sources: &Sources, namespaces: &[String], input: &str) -> Result<Verdict> {
    let mut engine = Engine::new();
    // As in OPA, a function that refuses its arguments is undefined.
    engine.set_strict_builtin_errors(false);
    engine.set_gather_prints(true);
    let mut packages = Vec::new();
    for (path, text) in &sources.modules {
        packages.push(add_module(&mut engine, path, text)?);
    }
    for (path, json) in &sources.data {
        engine
            .add_data_json(json)
            .map_err(|error| invalid(format!("{path}: {error}")))?;
    }
    engine.set_input_json(input).map_err(failed)?;

    let modules = engine.get_modules().clone();
    calls::check(modules.iter().map(|it| &**it))?;
    if let Some(module) = modules.first() {
        functions::mend(&mut engine, &module.package.refr)?;
    }
    let mut verdict = Verdict::default();
    for namespace in namespaces {
        let package = format!("data.{namespace}");
        let own = modules
            .iter()
            .zip(&packages)
            .filter(|(_, it)| **it == package);
        let names: BTreeSet<String> = own.flat_map(|(module, _)| rule_names(module)).collect();
        let known = verdict.rules;
        ask(&mut engine, &package, &names, &mut verdict)?;
        if verdict.rules == known {
            return Err(invalid(format!(
                "No policy has a deny, violation or warn rule in `package {namespace}`. Name the \
                 packages that count in the policy block's `namespaces`."
            )));
        }
    }
    Ok(verdict)
}

/// A file may be written in either version of the language. It returns the file's package.
fn add_module(engine: &mut Engine, path: &str, text: &str) -> Result<String> {
    let text = walks::with_output_arguments(path, text)?;
    let mut add = |is_older: bool| {
        engine.set_rego_v0(is_older);
        engine.add_policy(path.to_owned(), text.clone())
    };
    add(false).or_else(|error| add(true).map_err(|_| failed(error)))
}

fn rule_names(module: &Module) -> impl Iterator<Item = String> {
    fn root(expr: &Expr) -> Option<String> {
        match expr {
            Expr::Var { span, .. } => Some(span.text().to_owned()),
            Expr::RefBrack { refr, .. } | Expr::RefDot { refr, .. } => root(refr),
            _ => None,
        }
    }
    module.policy.iter().filter_map(|rule| match &**rule {
        Rule::Spec {
            head: RuleHead::Compr { refr, .. } | RuleHead::Set { refr, .. },
            ..
        }
        | Rule::Default { refr, .. } => root(refr),
        Rule::Spec { .. } => None,
    })
}

/// What follows `kind` in a rule's name such as `deny_root`, if the rule is of that kind.
fn suffix<'n>(name: &'n str, kind: &str) -> Option<&'n str> {
    let rest = name.strip_prefix(kind)?;
    rest.strip_prefix('_').or(rest.is_empty().then_some(rest))
}

fn ask(
    engine: &mut Engine,
    package: &str,
    names: &BTreeSet<String>,
    verdict: &mut Verdict,
) -> Result<()> {
    let mut value_of = |name: &str| -> Result<Json> {
        let results = engine
            .eval_query(format!("{package}.{name}"), false)
            .map_err(failed)?;
        let value = results.result.first().and_then(|it| it.expressions.first());
        value.map_or(Ok(Json::Null), |it| {
            serde_json::to_value(&it.value).map_err(failed)
        })
    };
    let exceptions = if names.contains("exception") {
        value_of("exception")?
    } else {
        Json::Null
    };
    let lists = exceptions
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Json::as_array);
    let excepted: BTreeSet<&str> = lists.flatten().filter_map(Json::as_str).collect();

    for name in names {
        let denial = suffix(name, "deny").or(suffix(name, "violation"));
        let Some(rest) = denial.or(suffix(name, "warn")) else {
            continue;
        };
        verdict.rules += 1;
        let messages = messages(&value_of(name)?).ok_or_else(|| {
            invalid(format!(
                "{package}.{name} has to be a set of strings, or of objects with a `msg`. Write \
                 it as `{name} contains msg if {{ … }}`."
            ))
        })?;
        match denial {
            _ if excepted.contains(rest) => {}
            Some(_) => verdict.denials.extend(messages),
            None => verdict.warnings.extend(messages),
        }
    }
    Ok(())
}

fn messages(results: &Json) -> Option<Vec<String>> {
    if results.is_null() {
        return Some(Vec::new());
    }
    let message = |result: &Json| Some(result.get("msg").unwrap_or(result).as_str()?.to_owned());
    results.as_array()?.iter().map(message).collect()
}
