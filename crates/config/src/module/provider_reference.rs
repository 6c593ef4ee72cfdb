//! How one block names a provider's configuration: `NAME`, `NAME.ALIAS` or `NAME.ALIAS[KEY]`.

use std::sync::Arc;

use groundplan_core::Step;
use groundplan_lang::Expr;

use crate::constant;

pub struct ProviderReference {
    pub local_name: Arc<str>,
    pub alias: Option<Arc<str>>,
    /// Chooses an instance of a provider block that has `for_each`.
    pub instance: Option<Expr>,
}

impl ProviderReference {
    pub fn parse(expr: &Expr) -> Option<Self> {
        if let Some((block, key)) = expr.split_last_index()
            && let Some(block) = Self::without_key(&block).filter(|it| it.alias.is_some())
        {
            return Some(Self {
                instance: Some(key),
                ..block
            });
        }
        Self::without_key(expr)
    }

    fn without_key(expr: &Expr) -> Option<Self> {
        let (local_name, steps) = match expr.as_steps_after_null() {
            Some(steps) => ("null".into(), steps),
            None => constant::reference(expr).map(|it| (it.root, it.steps))?,
        };
        let alias = match &steps[..] {
            [] => None,
            [Step::Key(alias)] => Some(alias.clone()),
            _ => return None,
        };
        Some(Self {
            local_name,
            alias,
            instance: None,
        })
    }
}
