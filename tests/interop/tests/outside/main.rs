//! Clients that are programs of their own. `.ci/run` installs them; a missing one fails its tests.

mod bridges;
mod import;
mod mosquitto;
mod paho;
mod transports;
