//! Connection templates: the limits, transports and socket options that listeners share.

use serde::Deserialize;
use spinetail_core::ListenerSettings;

use crate::config::{
    ConfigError,
    de::At,
    error::nearest,
    swiftlets::tls::with_tls,
    values::{INTEGER, LONG, Name, Number, Parsed, Timer, milliseconds},
};
use crate::transport::Origins;

/// The template that a listener gets by naming none. It exists even if the file does not declare it.
const DEFAULT: &str = "default";
/// The largest remaining length that MQTT can express, and its five bytes of header.
const LARGEST_PACKET_BYTES: u64 = 268_435_455 + 5;

type BufferSize = Option<Number<1024, INTEGER>>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Declarations {
    connection_templates: Vec<Template>,
}

with_tls! {
    #[derive(Deserialize)]
    #[serde(rename = "connection-template", rename_all = "kebab-case")]
    pub(super) struct Template {
        name: At<Name>,
        pub(super) websocket: Option<bool>,
        pub(super) allowed_origins: Option<At<Parsed<Origins>>>,
        pub(super) use_tcp_no_delay: Option<bool>,
        #[serde(default)]
        idle_timeout: Timer,
        max_message_size: Option<Number<0, INTEGER>>,
        reject_disconnect_delay: Option<Number<1000, LONG>>,
        router_input_buffer_size: BufferSize,
        router_input_extend_size: BufferSize,
        router_output_buffer_size: BufferSize,
        router_output_extend_size: BufferSize,
    }
}

impl Declarations {
    /// The template that a listener names. `None` is the default one, where that is not declared.
    pub(super) fn find(&self, wanted: Option<&At<Name>>) -> Result<Option<&Template>, ConfigError> {
        let name = wanted.map_or(DEFAULT, |wanted| &wanted.value.0);
        let templates = || self.connection_templates.iter();
        // Without the second try, a template called "Default" would silently lose to the built-in one.
        let found = templates()
            .find(|template| template.name.value.0 == name)
            .or_else(|| templates().find(|template| template.name.value.0.eq_ignore_ascii_case(name)));
        match wanted {
            Some(wanted) if found.is_none() && !name.eq_ignore_ascii_case(DEFAULT) => {
                let names = templates().map(|template| template.name.written.as_str()).chain([DEFAULT]);
                Err(wanted.error(format!("there is no such template; {}", nearest(&wanted.written, names))))
            }
            _ => Ok(found),
        }
    }
}

impl Template {
    pub(super) fn settings(&self) -> ListenerSettings {
        let default = ListenerSettings::default();
        let bytes = |size: BufferSize, default| size.map_or(default, |size| size.0 as usize);
        let max_packet_bytes = self.max_message_size.map(|size| size.0.min(LARGEST_PACKET_BYTES) as u32);
        ListenerSettings {
            max_packet_bytes: max_packet_bytes.unwrap_or(default.max_packet_bytes),
            idle_timeout: self.idle_timeout.0,
            linger: self.reject_disconnect_delay.map_or(default.linger, |delay| milliseconds(delay.0)),
            input_bytes_per_turn: bytes(self.router_input_buffer_size, default.input_bytes_per_turn),
            input_step_bytes: bytes(self.router_input_extend_size, default.input_step_bytes),
            output_bytes_per_turn: bytes(self.router_output_buffer_size, default.output_bytes_per_turn),
            output_step_bytes: bytes(self.router_output_extend_size, default.output_step_bytes),
            ..default
        }
    }
}
