//! Finds calls of functions that do not exist. The interpreter notices only those that it reaches.

use std::collections::BTreeSet;

use groundplan_core::Result;
use regorus::unstable::{BUILTINS, Lexer, Module, Rule, RuleHead, Span, Token, TokenKind};

use crate::failed;

/// Words that may stand right before a bracket, and name no function.
const KEYWORDS: [&str; 8] = [
    "contains", "else", "if", "in", "not", "print", "set", "with",
];

pub(crate) fn check<'m>(modules: impl Iterator<Item = &'m Module> + Clone) -> Result<()> {
    let defined: BTreeSet<&str> = modules.clone().flat_map(own_names).collect();
    for module in modules {
        for (name, span) in calls(module)? {
            let exists = BUILTINS.contains_key(name.as_str())
                || KEYWORDS.contains(&name.as_str())
                || defined.contains(last_part(&name));
            if !exists {
                return Err(failed(span.error(&format!("there is no function {name}"))));
            }
        }
    }
    Ok(())
}

fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// What a module's functions and imports are called, without their packages.
fn own_names(module: &Module) -> impl Iterator<Item = &str> {
    let functions = module.policy.iter().filter_map(|rule| match &**rule {
        Rule::Spec {
            head: RuleHead::Func { refr, .. },
            ..
        }
        | Rule::Default { refr, .. } => Some(last_part(refr.span().text())),
        Rule::Spec { .. } => None,
    });
    functions.chain(
        module
            .imports
            .iter()
            .filter_map(|it| Some(it.r#as.as_ref()?.text())),
    )
}

/// Each dotted name that a bracket follows at once.
fn calls(module: &Module) -> Result<Vec<(String, Span)>> {
    let mut lexer = Lexer::new(&module.package.span.source);
    let mut calls = Vec::new();
    let mut name = String::new();
    let mut end = 0;
    loop {
        let Token(kind, span) = lexer.next_token().map_err(failed)?;
        if span.start != end {
            name.clear();
        }
        end = span.end;
        match (kind, span.text()) {
            (TokenKind::Eof, _) => return Ok(calls),
            (TokenKind::Ident, text) | (TokenKind::Symbol, text @ ".") => name += text,
            (TokenKind::Symbol, "(") if !name.is_empty() => {
                calls.push((std::mem::take(&mut name), span))
            }
            _ => name.clear(),
        }
    }
}
