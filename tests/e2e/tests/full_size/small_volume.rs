//! A real volume of 16 MiB. Each test runs again in a mount namespace of its own, where it may mount a tmpfs.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, thread};

use spinetail_e2e::store::{MIB, outlast_a_full_disk};

use crate::SPINETAIL;

const INSIDE: &str = "SPINETAIL_E2E_IN_NAMESPACE";

fn in_a_mount_namespace(test_name: &str, test: impl FnOnce()) {
    if env::var_os(INSIDE).is_some() {
        return test();
    }
    let mut unshare = Command::new("unshare");
    unshare.args(["--user", "--map-root-user", "--mount"]).arg(env::current_exe().unwrap());
    unshare.args(["--exact", &format!("small_volume::{test_name}")]);
    let output = unshare.env(INSIDE, "1").env("SPINETAIL_E2E_BINARY", SPINETAIL.path()).output().expect("unshare");
    let text = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).concat();
    assert!(output.status.success() && text.contains(" 1 passed"), "in a user and mount namespace:\n{text}");
}

struct Volume(PathBuf);

impl Volume {
    fn mount(path: &Path) -> Self {
        fs::create_dir(path).unwrap();
        let mount = Command::new("mount").args(["-t", "tmpfs", "-o", "size=16m", "tmpfs"]).arg(path).status();
        assert!(mount.expect("mount").success());
        Self(path.into())
    }

    fn filler(&self) -> PathBuf {
        self.0.join("filler")
    }
}

impl Drop for Volume {
    fn drop(&mut self) {
        let unmounted = Command::new("umount").arg("--lazy").arg(&self.0).status().is_ok_and(|status| status.success());
        assert!(unmounted || thread::panicking());
    }
}

#[test]
fn a_filler_that_leaves_little_room_leads_to_refusals_until_it_is_deleted() {
    in_a_mount_namespace("a_filler_that_leaves_little_room_leads_to_refusals_until_it_is_deleted", || {
        let setup = SPINETAIL.setup();
        let volume = Volume::mount(&setup.data_dir());
        fs::write(volume.filler(), vec![1; 10 * MIB]).unwrap();
        let mut broker = setup.start();
        outlast_a_full_disk(&mut broker, "is full", || {}, || fs::remove_file(volume.filler()).unwrap());
        drop(volume);
    });
}

#[test]
fn a_filler_that_takes_the_last_byte_fails_writes_until_it_is_deleted() {
    in_a_mount_namespace("a_filler_that_takes_the_last_byte_fails_writes_until_it_is_deleted", || {
        let setup = SPINETAIL.setup();
        let volume = Volume::mount(&setup.data_dir());
        let mut broker = setup.start();
        let take_all = || {
            let error = io::copy(&mut io::repeat(1), &mut File::create(volume.filler()).unwrap()).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::StorageFull);
        };
        outlast_a_full_disk(&mut broker, "No space left", take_all, || fs::remove_file(volume.filler()).unwrap());
        drop(volume);
    });
}
