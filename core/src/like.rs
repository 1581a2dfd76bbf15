//! SQL LIKE patterns, which the configuration uses for host and queue names.

use alloc::vec::Vec;
use core::fmt::{self, Write};

/// A pattern in which `%` is any run of characters, `_` is any one, and `\` makes the next character literal.
///
/// ```
/// let pattern = spinetail_core::LikePattern::new("192.168.1.%");
/// assert!(pattern.matches("192.168.1.20"));
/// assert!(!pattern.matches("192.168.10.2"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LikePattern(Vec<Token>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Token {
    Run,
    One,
    Literal(char),
}

impl LikePattern {
    /// Every text is a pattern: a backslash at the very end stands for itself.
    pub fn new(pattern: &str) -> Self {
        let mut characters = pattern.chars();
        let mut tokens = Vec::new();
        while let Some(character) = characters.next() {
            tokens.push(match character {
                '%' => Token::Run,
                '_' => Token::One,
                '\\' => Token::Literal(characters.next().unwrap_or('\\')),
                other => Token::Literal(other),
            });
        }
        Self(tokens)
    }

    /// Whether the whole of `text` fits the pattern. Letter case counts.
    pub fn matches(&self, text: &str) -> bool {
        let (mut tokens, mut text) = (&self.0[..], text.chars());
        // Only the latest `%` ever needs to take more, so one place to return to is enough.
        let mut retry = None;
        loop {
            if let [Token::Run, rest @ ..] = tokens {
                tokens = rest;
                retry = Some((rest, text.clone()));
                continue;
            }
            match (tokens, text.next()) {
                ([], None) => return true,
                (_, None) => return false,
                ([Token::One, rest @ ..], _) => tokens = rest,
                ([Token::Literal(wanted), rest @ ..], Some(found)) if *wanted == found => tokens = rest,
                _ => {
                    let Some((after_run, from)) = &mut retry else { return false };
                    from.next();
                    (tokens, text) = (after_run, from.clone());
                }
            }
        }
    }
}

impl fmt::Display for LikePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|token| match *token {
            Token::Run => f.write_char('%'),
            Token::One => f.write_char('_'),
            Token::Literal(special @ ('%' | '_' | '\\')) => write!(f, "\\{special}"),
            Token::Literal(other) => f.write_char(other),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_and_escapes_match_as_in_sql() {
        for (pattern, text, expected) in [
            ("%", "", true),
            ("%$%", "a$b", true),
            ("%$%", "ab", false),
            ("a_c", "aäc", true),
            ("a_c", "ac", false),
            ("%ab", "aab", true),
            ("%ab", "abb", false),
            (r"a\_c", "abc", false),
            (r"a\%", "a%", true),
        ] {
            assert_eq!(LikePattern::new(pattern).matches(text), expected, "{pattern} on {text}");
        }
    }
}
