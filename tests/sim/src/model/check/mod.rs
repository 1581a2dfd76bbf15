//! One checker for each promise.

pub(super) mod duplicates;
pub(super) mod entitlement;
pub(super) mod expiry;
pub(super) mod loss;
pub(super) mod order;
pub(super) mod retained;
pub(super) mod sessions;
pub(super) mod wills;
