//! The page's files, which are part of the binary. They hold nothing about the broker, so they need no token.

use axum::{Router, http::header::CONTENT_TYPE, routing::get};

macro_rules! files {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!("page/", $name))),)*]
    };
}

const FILES: &[(&str, &str)] = files! {
    "actions.js",
    "api.js",
    "dom.js",
    "format.js",
    "frame.js",
    "history.js",
    "icon.svg",
    "index.html",
    "main.js",
    "map/layout.js",
    "map/map.js",
    "style/charts.css",
    "style/frame.css",
    "style/lists.css",
    "style/map.css",
    "style/widgets.css",
    "views/clients.js",
    "views/explain.js",
    "views/login.js",
    "views/network.js",
    "views/overview.js",
    "views/queues.js",
    "views/topics.js",
    "widgets/chart.js",
    "widgets/dialog.js",
    "widgets/message.js",
    "widgets/parts.js",
    "widgets/table.js",
};

pub(super) fn routes() -> Router {
    FILES.iter().fold(Router::new(), |routes, &(name, text)| {
        let path = format!("/{}", name.strip_suffix("index.html").unwrap_or(name));
        routes.route(&path, get(async move || ([(CONTENT_TYPE, media_type(name))], text)))
    })
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("html") => "text/html; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    }
}
