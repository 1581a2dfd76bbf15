//! A whole queue as one download. It is read a page at a time, as fast as the caller takes it.

use axum::{
    BoxError,
    body::Body,
    http::header::{CONTENT_DISPOSITION, CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use spinetail_core::inspect::{MAX_PAGE, Messages, Query};

use super::{failure::Failure, inquirer::Inquirer};

pub(super) const MEDIA_TYPE: &str = "application/x-ndjson";

/// A failure after the first page breaks off the body, so that part of a queue cannot pass for the whole.
pub(super) async fn export(inquirer: Inquirer, queue: String) -> Result<Response, Failure> {
    let page = move |from| {
        let query = Query::Browse { queue: queue.clone(), from, limit: MAX_PAGE, payload_bytes: None };
        let inquirer = inquirer.clone();
        async move { inquirer.get::<Messages>(query).await }
    };
    let mut first = page(0).await?;
    let end = first.end;
    first.stop_at(end);
    let rest = stream::try_unfold(first.next, move |next| {
        let asked = next.map(&page);
        async move {
            let Some(asked) = asked else { return Ok::<_, BoxError>(None) };
            let mut page = asked.await?;
            page.stop_at(end);
            Ok(Some((lines(&page)?, page.next)))
        }
    });
    let body = Body::from_stream(stream::iter([lines(&first)]).chain(rest));
    Ok(([(CONTENT_TYPE, MEDIA_TYPE), (CONTENT_DISPOSITION, "attachment")], body).into_response())
}

fn lines(page: &Messages) -> Result<Vec<u8>, BoxError> {
    let mut lines = Vec::new();
    for message in &page.items {
        serde_json::to_writer(&mut lines, message)?;
        lines.push(b'\n');
    }
    Ok(lines)
}
