//! Rewrites `PAIR := walk(VALUE)` as `walk(VALUE, PAIR)`, the one form that the interpreter loops over.

use groundplan_core::Result;
use regorus::unstable::{Lexer, Source, Span, Token, TokenKind};

use crate::failed;

/// `text` with its walks rewritten. It has as many lines, so that errors point at the right ones.
pub(crate) fn with_output_arguments(path: &str, text: &str) -> Result<String> {
    let source = Source::from_contents(path.to_owned(), text.to_owned()).map_err(failed)?;
    let mut lexer = Lexer::new(&source);
    let mut tokens = Vec::new();
    loop {
        match lexer.next_token().map_err(failed)? {
            Token(TokenKind::Eof, _) => break,
            // A string's span lacks its quotes, so it could pass for a bracket.
            Token(TokenKind::String | TokenKind::RawString, _) => {}
            Token(_, span) => tokens.push(span),
        }
    }

    let mut rewritten = text.to_owned();
    for at in (1..tokens.len()).rev() {
        let is_call = tokens[at].text() == "walk"
            && tokens[at - 1].text() != "."
            && tokens.get(at + 1).is_some_and(|it| it.text() == "(");
        let Some((close, false)) = closing(tokens[at + 1..].iter()).filter(|_| is_call) else {
            continue;
        };
        let target = match tokens[..at].split_last() {
            Some((sign, before)) if matches!(sign.text(), ":=" | "=") => target_of(before),
            _ => None,
        };
        let Some((start, end)) = target else {
            return Err(failed(tokens[at].error(
                "write this as `[path, value] := walk(x)`, or as `walk(x, [path, value])`",
            )));
        };
        let pair = text[start..end].replace('\n', " ");
        rewritten.insert_str(close.start as usize, &format!(", {pair}"));
        let blank = text[start..tokens[at].start as usize]
            .bytes()
            .map(|it| if it == b'\n' { '\n' } else { ' ' });
        rewritten.replace_range(start..tokens[at].start as usize, &String::from_iter(blank));
    }
    Ok(rewritten)
}

/// Where the name or the list is that `tokens` end with.
fn target_of(tokens: &[Span]) -> Option<(usize, usize)> {
    let (first, _) = closing(tokens.iter().rev())?;
    Some((first.start as usize, tokens.last()?.end as usize))
}

/// The token that balances the first one, and whether a comma lies directly between them.
fn closing<'t>(tokens: impl Iterator<Item = &'t Span>) -> Option<(&'t Span, bool)> {
    let mut depth = 0_i32;
    let mut has_comma = false;
    for token in tokens {
        match token.text() {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth -= 1,
            "," => has_comma |= depth.abs() == 1,
            _ => {}
        }
        if depth == 0 {
            return Some((token, has_comma));
        }
    }
    None
}
