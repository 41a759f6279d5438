//! Finding traces: by a query, or by a value.

mod facets;
mod lookup;
mod results;
mod search;
mod syntax;

use axum::routing::get;

use crate::Routes;

pub fn routes() -> Routes {
    Routes::new().route("/traces", get(search::show)).route("/lookup", get(lookup::ask).post(lookup::answer))
}
