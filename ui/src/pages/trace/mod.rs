use crate::Routes;

pub fn routes() -> Routes {
    Routes::new()
}
