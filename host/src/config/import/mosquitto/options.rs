//! Every option of Mosquitto 2.0 and 2.1: what it belongs to, and what to say of a line that the XML has no use for.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    Broker,
    /// The broker, or with `per_listener_settings` the current listener.
    Security,
    /// The listener that has no `listener` line.
    DefaultListener,
    Listener,
    Bridge,
}

use Scope::{Bridge, Broker, DefaultListener, Listener, Security};

const NO_EFFECT: &str = "it has no effect on what is carried over";
const NO_COUNTERPART: &str = "it has no counterpart here";
const NOT_ENFORCED: &str = "this limit has no counterpart here, and is not enforced";

/// Each row: a scope, why such a line is not carried over, and the names with spaces between them.
const OPTIONS: &[(Scope, &str, &str)] = &[
    (
        Broker,
        NO_EFFECT,
        "include_dir per_listener_settings clientid_prefixes global_plugin max_packet_size message_size_limit \
         max_inflight_messages max_queued_bytes persistent_client_expiration global_max_clients",
    ),
    (
        Broker,
        "sessions and retained values are always stored, in the --data-dir of `spinetail run`",
        "persistence retained_persistence persistence_file persistence_location autosave_interval autosave_on_changes",
    ),
    (
        Broker,
        "the log goes to standard error; see --log-level and --log-format",
        "log_dest log_facility log_timestamp log_timestamp_format log_type connection_messages websockets_log_level",
    ),
    (Broker, "this is for the service manager to set", "pid_file user"),
    (Broker, "queues are limited in bytes and age; see sys$queuemanager", "max_queued_messages"),
    (Broker, "TCP_NODELAY is on unless a connection template turns it off", "set_tcp_nodelay"),
    (Broker, "plugins do not run here", "plugin_load plugin_opt_ auth_opt_ auth_plugin_deny_special_chars"),
    (
        Broker,
        NOT_ENFORCED,
        "max_inflight_bytes max_keepalive memory_limit global_max_connections retain_available websockets_headers_size",
    ),
    (
        Broker,
        NO_COUNTERPART,
        "allow_duplicate_messages check_retain_source enable_control_api packet_buffer_size queue_qos0_messages \
         retain_expiry_interval retry_interval sys_interval upgrade_outgoing_qos",
    ),
    (Security, NO_EFFECT, "allow_anonymous password_file acl_file plugin psk_file"),
    (Security, NO_COUNTERPART, "allow_zero_length_clientid auto_id_prefix"),
    (DefaultListener, NO_EFFECT, "port bind_address"),
    (
        Listener,
        NO_EFFECT,
        "listener protocol socket_domain bind_interface mount_point max_connections listener_allow_anonymous plugin_use \
         accept_protocol_versions enable_proxy_protocol proxy_protocol_v2_require_tls websockets_origin certfile keyfile \
         cafile crlfile require_certificate use_identity_as_username use_subject_as_username use_username_as_clientid \
         tls_version psk_hint tls_engine tls_engine_kpass_sha1 tls_keyform",
    ),
    (Listener, "only the authorities in cafile are trusted; put these in that file", "capath"),
    (Listener, "the ciphers are fixed, and all have forward secrecy", "ciphers ciphers_tls1.3 dhparamfile"),
    (Listener, NOT_ENFORCED, "max_qos max_topic_alias max_topic_alias_broker"),
    (Listener, NO_COUNTERPART, "http_dir listener_auto_id_prefix disable_client_cert_date_checks"),
    (
        Bridge,
        NO_EFFECT,
        "connection address topic remote_clientid remote_username remote_password keepalive_interval restart_timeout \
         bridge_protocol_version bridge_cafile bridge_certfile bridge_keyfile bridge_alpn bridge_tls_version \
         bridge_require_ocsp bridge_psk bridge_identity bridge_bind_address bridge_outgoing_retain",
    ),
    (Bridge, "only the authorities in bridge_cafile are trusted", "bridge_capath bridge_tls_use_os_certs"),
    (Bridge, "the broker's name is always checked; set server-name if its certificate has another", "bridge_insecure"),
    (Bridge, "a bridge always stays connected, unless it is quiesced", "start_type idle_timeout threshold"),
    (Bridge, "a bridge always keeps its session", "cleansession local_cleansession bridge_session_expiry_interval"),
    (Bridge, "a bridge needs no login at its own router", "local_clientid local_username local_password"),
    (
        Bridge,
        "a bridge does not publish its state; see `spinetail bridges`",
        "notifications notifications_local_only notification_topic",
    ),
    (
        Bridge,
        NO_COUNTERPART,
        "try_private round_robin bridge_attempt_unsubscribe bridge_ciphers bridge_ciphers_tls1.3 bridge_max_packet_size \
         bridge_max_topic_alias bridge_receive_maximum bridge_reload_type bridge_tcp_keepalive bridge_tcp_user_timeout",
    ),
];

const ALIASES: [(&str, &str); 6] = [
    ("addresses", "address"),
    ("auth_plugin", "plugin"),
    ("clientid", "remote_clientid"),
    ("maximum_qos", "max_qos"),
    ("password", "remote_password"),
    ("username", "remote_username"),
];

#[derive(Clone, Copy)]
pub(super) struct Known {
    /// One that ends in `_` stands for all that start so.
    pub(super) name: &'static str,
    pub(super) scope: Scope,
    pub(super) reason: &'static str,
}

pub(super) fn all() -> impl Iterator<Item = Known> {
    OPTIONS.iter().flat_map(|&(scope, reason, names)| names.split(' ').map(move |name| Known { name, scope, reason }))
}

pub(super) fn find(written: &str) -> Option<Known> {
    let name = ALIASES.iter().find(|(alias, _)| *alias == written).map_or(written, |(_, name)| name);
    all().find(|known| known.name == name || known.name.ends_with('_') && name.starts_with(known.name))
}
