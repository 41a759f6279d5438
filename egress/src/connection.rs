//! One HTTP/1.1 connection. The task that waits for the answer does its reading and writing, which spares each call the
//! wake-ups of a second task, and hangs up as soon as the call is dropped.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::{Frame, Incoming};
use hyper::client::conn::{TrySendError, http1};
use tokio::task::coop::unconstrained;
use url::Url;

use crate::EgressError;
use crate::dial::{Dialler, Stream};

pub(crate) type Outgoing = Request<Full<Bytes>>;

pub(crate) struct Connection {
    sender: http1::SendRequest<Full<Bytes>>,
    /// `None` once the connection has ended.
    driver: Option<http1::Connection<Stream, Full<Bytes>>>,
    /// The last poll for a frame found none, so the next one comes when there is something to read.
    was_waiting: bool,
}

impl Connection {
    pub async fn open(dialler: &Dialler, server: &Url) -> Result<Box<Connection>, EgressError> {
        let (sender, driver) = http1::handshake(dialler.dial(server).await?).await?;
        Ok(Box::new(Connection { sender, driver: Some(driver), was_waiting: false }))
    }

    /// Whether its last exchange is over and the server has not hung up since.
    pub fn is_idle(&mut self) -> bool {
        self.drive(&mut Context::from_waker(Waker::noop()));
        self.driver.is_some() && self.sender.is_ready()
    }

    /// The error gives the request back if none of it was written.
    pub async fn send(&mut self, request: Outgoing) -> Result<Response<Incoming>, TrySendError<Outgoing>> {
        let mut head = pin!(self.sender.try_send_request(request));
        poll_fn(|context| {
            self.drive(context);
            peek(&mut head)
        })
        .await
    }

    pub fn poll_frame(
        &mut self,
        body: &mut Incoming,
        context: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        if std::mem::take(&mut self.was_waiting) {
            // Taking a frame wakes whoever drove last, and this task is awake.
            self.drive(&mut Context::from_waker(Waker::noop()));
        }
        match peek(body.frame()) {
            Poll::Pending => self.drive(context),
            frame => return frame,
        }
        let frame = peek(body.frame());
        self.was_waiting = frame.is_pending();
        frame
    }

    fn drive(&mut self, context: &mut Context<'_>) {
        // An error reaches whoever waits for the head or the body.
        self.driver.take_if(|driver| Pin::new(driver).poll(context).is_ready());
    }
}

/// What the driver has handed on. Only driving changes that, so nothing has to be woken for it.
fn peek<F: Future>(handed_on: F) -> Poll<F::Output> {
    pin!(unconstrained(handed_on)).poll(&mut Context::from_waker(Waker::noop()))
}
