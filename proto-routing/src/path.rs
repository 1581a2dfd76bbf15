//! Router names, and paths, which are names joined by `/`. The empty path has no hop.

/// The most hops in a path, and the most that an envelope travels.
pub const MAX_HOPS: usize = 255;

/// Whether a router may have this name. It must be usable as one level of a topic.
pub fn is_name(name: &str) -> bool {
    (1..=255).contains(&name.len()) && !name.contains(|it: char| matches!(it, '/' | '+' | '#') || it.is_control())
}

/// Whether `path` is up to [`MAX_HOPS`] names.
pub fn is_path(path: &str) -> bool {
    names(path).all(is_name) && hops(path) <= MAX_HOPS && !path.ends_with('/')
}

/// The names in a path, nearest first.
pub fn names(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split_terminator('/')
}

/// The number of names in a path.
pub fn hops(path: &str) -> usize {
    names(path).count()
}

/// Whether the path leads through, or to, `name`.
pub fn contains(path: &str, name: &str) -> bool {
    names(path).any(|hop| hop == name)
}

/// One path and then the other.
pub fn join(first: &str, second: &str) -> alloc::string::String {
    [first, second].join(if first.is_empty() || second.is_empty() { "" } else { "/" })
}

/// The part of a path before `name`, or all of it.
pub fn before<'a>(path: &'a str, name: &str) -> &'a str {
    let length: usize = names(path).take_while(|hop| *hop != name).map(|hop| hop.len() + 1).sum();
    &path[..length.saturating_sub(1)]
}
