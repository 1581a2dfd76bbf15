//! Backups of a running router, copied from its disk a file at a time while it goes on working.

use spinetail_sim::{
    Halt,
    router::{BackupError, BackupFile, BackupProgress, BackupStep, FileName, OpenError, UNFINISHED_BACKUP},
};

use super::*;

const MINUTE: Duration = Duration::from_secs(60);

struct Backup {
    id: u64,
    files: Vec<BackupFile>,
    copied: Vec<(FileName, Vec<u8>)>,
}

fn step(s: &mut Scenario, step: BackupStep) -> Result<BackupProgress, BackupError> {
    let node = s.chosen();
    s.world().operate(node, |router, now| router.backup(now, step)).unwrap()
}

fn read(s: &mut Scenario, name: FileName) -> Option<Vec<u8>> {
    s.disk().files().find(|(file, _)| *file == name).map(|(_, bytes)| bytes.to_vec())
}

impl Backup {
    fn begin(s: &mut Scenario) -> Result<Self, BackupError> {
        let BackupProgress::Preparing { id } = step(s, BackupStep::Begin)? else {
            panic!("a backup needs a checkpoint")
        };
        for _ in 0..1000 {
            match step(s, BackupStep::List { id })? {
                BackupProgress::Files(files) => return Ok(Self { id, files, copied: Vec::new() }),
                _ => s.advance(SECOND / 100),
            }
        }
        panic!("the backup's checkpoint is never stored");
    }

    /// Tells whether files are left.
    fn copy_one(&mut self, s: &mut Scenario) -> Result<bool, BackupError> {
        let BackupFile { name, bytes } = &self.files[self.copied.len()];
        let (name, length) = (name.parse().unwrap(), *bytes as usize);
        let found = read(s, name);
        step(s, BackupStep::Copied { id: self.id, files: self.copied.len() + 1 })?;
        self.copied.push((name, found.expect("the file of a sound backup")[..length].to_vec()));
        Ok(self.copied.len() < self.files.len())
    }

    /// Starts the router on the copy, in which it must find no fault.
    fn restore(&self, s: &mut Scenario) {
        let format = read(s, FileName::Format).unwrap();
        s.halt(Halt::Kill);
        s.disk().wipe();
        for (name, copy) in self.copied.iter().chain([&(FileName::Format, format)]) {
            s.disk().edit(*name, |bytes| bytes.clone_from(copy));
        }
        s.start();
    }
}

fn has_found_fault(s: &Scenario) -> bool {
    s.logged(|event| matches!(event, Event::Damage { .. } | Event::TornTail { .. } | Event::Lost { .. }))
}

/// A router with a backlog of several segments for `away`, and its publisher.
fn with_backlog(settings: Settings) -> (Scenario, Client) {
    let mut s = Scenario::new(settings);
    s.sleeper(Version::V5, "away");
    let publisher = s.connect(Version::V5, Connect::new("publisher").keep_alive(0));
    s.publish_all(publisher, "away", 0..300, 1024);
    (s, publisher)
}

#[test]
fn a_copy_holds_what_was_acknowledged_though_its_files_are_compacted_and_reused_meanwhile() {
    for seed in 0..8 {
        let mut settings = small_segments();
        settings.store.sync = seed % 4 != 3;
        let mut s = Scenario::with_seed(settings, seed);
        ["rare", "bulk"].into_iter().for_each(|name| s.sleeper(Version::V5, name));
        let publisher = s.connect(Version::V5, Connect::new("publisher").keep_alive(0));
        let mut rounds = 0;
        let mut work = |s: &mut Scenario| {
            s.publish_all(publisher, "rare", rounds..rounds + 1, 100);
            s.publish_all(publisher, "bulk", rounds * 40..(rounds + 1) * 40, 1024);
            rounds += 1;
        };
        let before = 6 + seed as usize;
        (0..before).for_each(|_| work(&mut s));
        s.publish(publisher, Publish::new("value", "unsynced").retain());
        s.advance(Duration::from_millis(1));

        let mut backup = Backup::begin(&mut s).unwrap();
        loop {
            s.wake("bulk");
            (0..4).for_each(|_| work(&mut s));
            s.advance(SECOND * (seed % 3) as u32);
            if !backup.copy_one(&mut s).unwrap() {
                break;
            }
        }
        s.advance(5 * SECOND);
        let gone = backup.copied.iter().filter(|(name, _)| read(&mut s, *name).is_none()).count();
        assert_eq!(gone, backup.files.len(), "seed {seed}: the store should have been done with every file");

        backup.restore(&mut s);
        assert_eq!(s.stats().retained, 1, "seed {seed}");
        assert_eq!((s.wake("rare"), s.wake("bulk")), (all(0..before), all(0..before * 40)), "seed {seed}");
        assert!(!has_found_fault(&s), "seed {seed}");
    }
}

#[test]
fn a_copy_of_an_empty_or_compacted_store_is_a_store() {
    let mut s = Scenario::new(small_segments());
    let back_up_and_restore = |s: &mut Scenario| {
        let mut backup = Backup::begin(s).unwrap();
        while backup.copy_one(s).unwrap() {}
        backup.restore(s);
        backup.files
    };
    back_up_and_restore(&mut s);

    ["rare", "bulk"].into_iter().for_each(|name| s.sleeper(Version::V5, name));
    let publisher = s.publisher();
    for number in 0..10 {
        s.publish_all(publisher, "rare", number..number + 1, 100);
        s.publish_all(publisher, "bulk", 0..40, 1024);
    }
    s.wake("bulk");
    s.advance(5 * SECOND);
    assert!(back_up_and_restore(&mut s).iter().any(|file| file.name.ends_with(".pack")));
    assert_eq!((s.wake("rare"), s.wake("bulk")), (all(0..10), Vec::new()));
    assert!(!has_found_fault(&s));
}

#[test]
fn a_backup_whose_command_has_died_lets_go_of_its_files_after_a_minute() {
    let (mut s, _) = with_backlog(small_segments());
    let mut backup = Backup::begin(&mut s).unwrap();
    s.wake("away");
    s.advance(MINUTE / 2);
    assert!(s.disk().used_bytes() > 300 << 10);
    s.advance(MINUTE);
    assert!(s.disk().used_bytes() < 64 << 10, "{} bytes", s.disk().used_bytes());
    assert_eq!(backup.copy_one(&mut s), Err(BackupError::Unknown));
}

#[test]
fn a_store_that_needs_the_space_gives_the_backup_up_and_takes_as_much_as_without_it() {
    let taken = |backs_up: bool| {
        let mut settings = small_segments();
        settings.store.max_bytes = Some(4 << 20);
        let (mut s, publisher) = with_backlog(settings);
        let backup = backs_up.then(|| Backup::begin(&mut s).unwrap());
        s.wake("away");
        s.advance(3 * SECOND);
        let mut taken = 0;
        for name in ["a", "b", "c", "d"] {
            s.sleeper(Version::V5, name);
            taken += s.fill(publisher, name);
        }
        assert_eq!(backup.map(|mut backup| backup.copy_one(&mut s)), backs_up.then_some(Err(BackupError::NoRoom)));
        taken
    };
    let (with, without) = (taken(true), taken(false));
    assert!(with * 100 >= without * 95, "{with} messages were taken, and without a backup {without}");
}

#[test]
fn a_restart_or_a_failing_disk_ends_a_backup_and_says_so() {
    let (mut s, _) = with_backlog(small_segments());
    let mut backup = Backup::begin(&mut s).unwrap();
    s.restart(Halt::Stop);
    assert_eq!(backup.copy_one(&mut s), Err(BackupError::Unknown));

    s.advance(5 * SECOND);
    s.disk().faults.failed_write = 1.0;
    assert_eq!(Backup::begin(&mut s).err(), Some(BackupError::DiskFailing));
    s.disk().faults.failed_write = 0.0;
    s.advance(5 * SECOND);
    let mut backup = Backup::begin(&mut s).unwrap();
    while backup.copy_one(&mut s).unwrap() {}
    backup.restore(&mut s);
    assert_eq!(s.wake("away"), all(0..300));
}

#[test]
fn one_backup_that_ends_frees_no_file_of_another_and_eight_are_the_most() {
    let (mut s, _) = with_backlog(small_segments());
    let mut backups: Vec<_> = (0..8).map(|_| Backup::begin(&mut s).unwrap()).collect();
    assert_eq!(Backup::begin(&mut s).err(), Some(BackupError::Busy));
    s.wake("away");
    for backup in &mut backups {
        s.advance(3 * SECOND);
        while backup.copy_one(&mut s).unwrap() {}
    }
    backups[7].restore(&mut s);
    assert_eq!(s.wake("away"), all(0..300));
}

#[test]
fn a_router_does_not_start_on_an_unfinished_copy() {
    let (mut s, _) = with_backlog(small_segments());
    s.halt(Halt::Stop);
    s.disk().edit(FileName::Format, |bytes| *bytes = UNFINISHED_BACKUP.into());
    assert_eq!(s.try_start(), Err(OpenError::UnfinishedBackup));
}
