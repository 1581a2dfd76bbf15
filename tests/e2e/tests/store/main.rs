//! The store under real processes and real files, at sizes that suit a debug build. `full_size` has the large runs.

mod backup;
mod damage;
mod disk_use;
mod files;
mod limits;
mod overload;
mod restarts;
mod verify;
