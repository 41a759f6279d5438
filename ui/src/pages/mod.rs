//! A tenant's pages. Their paths start after `/t/{slug}`.

use axum::extract::DefaultBodyLimit;

use crate::Routes;
use crate::guard::MAX_FORM;

pub fn routes() -> Routes {
    let sections: [Routes; _] = [];
    sections.into_iter().fold(Routes::new(), Routes::merge).layer(DefaultBodyLimit::max(MAX_FORM))
}
