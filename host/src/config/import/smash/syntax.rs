//! The statements of one `zero.config`. A broken one is passed over, and no complaint repeats a value.

use std::collections::BTreeMap;

use serde_json::Value;

pub(super) struct Statement {
    pub(super) line: usize,
    /// A key, a variable's name or a directive such as `@include`.
    pub(super) name: String,
    /// Whether it has `+=`.
    pub(super) appends: bool,
    pub(super) value: Result<Value, String>,
    /// The lines that name each member of the outermost object.
    pub(super) members: BTreeMap<String, Vec<usize>>,
}

pub(super) struct Statements<'a> {
    rest: &'a str,
    line: usize,
}

impl<'a> Statements<'a> {
    /// Lines must end with `\n` alone.
    pub(super) fn new(text: &'a str) -> Self {
        Self { rest: text, line: 1 }
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        (self.rest, self.line) = (rest, self.line + taken.matches('\n').count());
        taken
    }

    fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|c| !is_wanted(c)).unwrap_or(self.rest.len()))
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.starts_with(text) && !self.take(text.len()).is_empty()
    }

    /// Passes spaces and a comment, and tells whether the line ends there.
    fn skip_spaces(&mut self) -> bool {
        self.take_while(|c| c.is_whitespace() && c != '\n');
        if self.rest.starts_with('#') {
            self.take_while(|c| c != '\n');
        }
        self.rest.is_empty() || self.rest.starts_with('\n')
    }

    fn skip_blank_lines(&mut self) {
        while self.skip_spaces() && self.eat("\n") {}
    }

    /// With its quotes. One that is not closed ends with its line.
    fn string(&mut self) -> &'a str {
        let mut is_escaped = false;
        let end = self.rest.char_indices().skip(1).find_map(|(at, c)| match c {
            '\n' => Some(at),
            '"' if !is_escaped => Some(at + 1),
            _ => {
                is_escaped = c == '\\' && !is_escaped;
                None
            }
        });
        self.take(end.unwrap_or(self.rest.len()))
    }

    /// Finds where the value ends and drops its comments. Reading it is left to the JSON library.
    fn value(&mut self, members: &mut BTreeMap<String, Vec<usize>>) -> Result<Value, String> {
        let (first_line, mut json, mut depth, mut last_string) = (self.line, String::new(), 0_usize, None);
        loop {
            let line = self.line;
            self.skip_blank_lines();
            // JSON has no line that starts so, which lets a missing bracket spoil only one statement.
            if self.rest.is_empty() || self.line > line && self.rest.starts_with(['/', '@']) {
                break;
            }
            json.push(' ');
            json.extend(std::iter::repeat_n('\n', self.line - line));
            let token = match self.rest.as_bytes()[0] {
                b'"' => last_string.insert((self.line, self.string())).1,
                b'{' | b'[' | b'}' | b']' | b',' | b':' => self.take(1),
                _ => self.take_while(|c| !c.is_whitespace() && !"{[}],:\"#".contains(c)),
            };
            json.push_str(token);
            match (token, last_string) {
                ("{" | "[", _) => depth += 1,
                ("}" | "]", _) => depth = depth.saturating_sub(1),
                (":", Some((line, name))) if depth == 1 => {
                    members.entry(serde_json::from_str(name).unwrap_or_default()).or_default().push(line);
                    last_string = None;
                }
                _ => {}
            }
            if depth == 0 {
                break;
            }
        }
        serde_json::from_str(&json).map_err(|error| {
            let text = error.to_string();
            let what = text.split(" at line ").next().unwrap_or_default();
            format!("its value is not JSON ({what}, on line {})", first_line + error.line().saturating_sub(1))
        })
    }
}

impl Iterator for Statements<'_> {
    type Item = Statement;

    fn next(&mut self) -> Option<Statement> {
        self.skip_blank_lines();
        if self.rest.is_empty() {
            return None;
        }
        let (line, mut members) = (self.line, BTreeMap::new());
        let name = self.take_while(|c| !c.is_whitespace() && !"=+\"#".contains(c)).to_owned();
        self.skip_spaces();
        let appends = self.eat("+=");
        let mut value = if !name.is_empty() && (appends || self.eat("=") || name.starts_with('@')) {
            self.value(&mut members)
        } else {
            Err("it is not KEY = VALUE, KEY += VALUE or @include \"FILE\"".into())
        };
        if value.is_ok() && !self.skip_spaces() {
            value = Err("something other than a comment follows its value".into());
        }
        // After a missing bracket, the next statement has begun already.
        if self.line == line || !self.rest.starts_with(['/', '@']) {
            self.take_while(|c| c != '\n');
        }
        Some(Statement { line, name, appends, value, members })
    }
}
