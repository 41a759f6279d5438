//! Matching agent, model, host and tool names.

use std::borrow::Cow;

use foldhash::HashMap;
use wildmatch::WildMatch;

const WILDCARDS: [char; 2] = ['*', '?'];

#[derive(Clone, Default)]
pub(crate) struct Globs(Vec<WildMatch>);

impl Globs {
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Globs {
        Globs(patterns.into_iter().map(|pattern| WildMatch::new(pattern.as_ref())).collect())
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|glob| glob.matches(name))
    }
}

/// Where a tool call is being decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boundary {
    /// A model proposes it, under a name that can hold no dot.
    Proposed,
    /// The tool gateway or the provider would run it. Only the exact spelling matches, so that a grant for the
    /// server `billing` is none for `billing_evil`.
    Execution,
}

/// One way to write a rule's tool pattern.
pub(crate) struct Spelling {
    pub pattern: String,
    /// For an alias of a literal server: that server, and the length of what stands for it in the name.
    server: Option<(String, usize)>,
    is_alias: bool,
}

impl Spelling {
    /// `S.T` itself, `mcp__S__T`, `S__T`, `S_T`, and for a restricting rule a literal `T` alone.
    pub fn all(pattern: &str, restricts: bool) -> Vec<Spelling> {
        let mut spellings = vec![Spelling { pattern: pattern.into(), server: None, is_alias: false }];
        let Some((server, tool)) = pattern.split_once('.').filter(|(server, _)| *server != "hosted") else {
            return spellings;
        };
        let bare = (restricts && !tool.contains(WILDCARDS)).then(String::new);
        let prefixes = [format!("mcp__{server}__"), format!("{server}__"), format!("{server}_")];
        spellings.extend(prefixes.into_iter().chain(bare).map(|prefix| Spelling {
            pattern: format!("{prefix}{}", tool.replace('.', "_")),
            server: (!server.contains(WILDCARDS)).then(|| (server.into(), prefix.len())),
            is_alias: true,
        }));
        spellings
    }

    /// The name as the tool gateway would know it, where this spelling tells.
    fn dotted(&self, name: &str) -> Option<String> {
        self.server.as_ref().map(|(server, len)| format!("{server}.{}", &name[*len..]))
    }
}

/// Finds the rules for a tool without trying each: patterns are filed under their literal beginning.
#[derive(Default)]
pub(crate) struct ToolIndex {
    by_prefix: HashMap<String, Vec<(usize, WildMatch, Spelling)>>,
    prefix_lengths: Vec<usize>,
}

impl ToolIndex {
    pub fn insert(&mut self, rule: usize, spelling: Spelling) {
        let prefix = spelling.pattern.split(WILDCARDS).next().unwrap_or_default().to_owned();
        if let Err(position) = self.prefix_lengths.binary_search(&prefix.len()) {
            self.prefix_lengths.insert(position, prefix.len());
        }
        self.by_prefix.entry(prefix).or_default().push((rule, WildMatch::new(&spelling.pattern), spelling));
    }

    /// The matching rules in order, and the name in its dotted form.
    pub fn find<'n>(&self, name: &'n str, boundary: Boundary) -> (Vec<usize>, Cow<'n, str>) {
        let (mut rules, mut dotted) = (Vec::new(), None);
        // Longest first, so that `S__T` is not read as `S_` and `_T`.
        for prefix in self.prefix_lengths.iter().rev().filter_map(|&len| name.get(..len)) {
            for (rule, glob, spelling) in self.by_prefix.get(prefix).into_iter().flatten() {
                if (boundary == Boundary::Proposed || !spelling.is_alias) && glob.matches(name) {
                    rules.push(*rule);
                    dotted = dotted.or_else(|| spelling.dotted(name));
                }
            }
        }
        rules.sort_unstable();
        rules.dedup();
        let by_convention = name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"));
        let by_convention = by_convention.map(|(server, tool)| format!("{server}.{tool}"));
        (rules, by_convention.or(dotted).map_or(Cow::Borrowed(name), Cow::Owned))
    }
}
