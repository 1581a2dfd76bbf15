//! Gives back the program's pages that only its start has needed.
//!
//! Linux maps a program's neighbouring pages along with each that it touches, so reading a command line and a
//! configuration leaves most of its code resident. What is needed again comes back from the page cache.

use std::ops::Range;

/// Where this does not work, the process is only a few megabytes larger.
pub(crate) fn release_start_up_code() {
    #[cfg(target_os = "linux")]
    if let Ok(smaps) = std::fs::read_to_string("/proc/self/smaps")
        && let Some(code) = code_around(&smaps, (release_start_up_code as *const ()).addr())
    {
        let start = std::ptr::without_provenance_mut(code.start);
        // SAFETY: the range cannot be written and holds only a file's pages, so each is read again with the same bytes.
        #[allow(unsafe_code, reason = "advice can discard data, which code has none of")]
        let _ = unsafe { rustix::mm::madvise(start, code.len(), rustix::mm::Advice::LinuxDontNeed) };
    }
}

/// The mapping that holds `address`, if it can only be read and run, and all its pages are a file's. One that the
/// loader or a debugger has patched is anonymous, and would lose its patch.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
fn code_around(smaps: &str, address: usize) -> Option<Range<usize>> {
    let mut lines = smaps.lines();
    let code = lines.find_map(|line| {
        let [range, "r-xp", _, _, inode, ..] = Vec::from_iter(line.split_whitespace())[..] else { return None };
        let (start, end) = range.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        (inode != "0" && range.contains(&address)).then_some(range)
    })?;
    (lines.find_map(|line| line.strip_prefix("Anonymous:"))?.trim() == "0 kB").then_some(code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_that_a_file_holds_is_given_back() {
        let mappings = [
            ("1000-2000 r--p 00000000 fe:00 7 /bin/a b", 0),
            ("2000-5000 r-xp 00001000 fe:00 7 /bin/a b", 0),
            ("5000-6000 rwxp 00004000 fe:00 7 /bin/a b", 0),
            ("6000-7000 r-xp 00000000 00:00 0", 0),
            ("7000-8000 r-xp 00000000 fe:00 8 /bin/patched", 4),
        ];
        let smaps = mappings.map(|(head, size)| format!("{head}\nRss:   4 kB\nAnonymous:   {size} kB\n")).concat();
        let found = [0x1800, 0x2800, 0x5800, 0x6800, 0x7800].map(|address| code_around(&smaps, address));
        assert_eq!(found, [None, Some(0x2000..0x5000), None, None, None]);
    }
}
