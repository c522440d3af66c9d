//! Strongly connected components, by Tarjan's algorithm with a stack of its own: a chain may be any length.

/// A node that the search has not reached, or one whose component is not complete.
const NONE: usize = usize::MAX;

/// The components of a graph.
pub(crate) struct Components {
    /// The nodes of each, ascending. A component comes after those that it has edges to.
    pub members: Vec<Vec<usize>>,
    /// For each node, its index in `members`.
    pub index: Vec<usize>,
}

impl Components {
    /// `edges[node]` lists the nodes that `node` has an edge to.
    pub fn of(edges: &[Vec<usize>]) -> Components {
        let mut components = Components { members: Vec::new(), index: vec![NONE; edges.len()] };
        // The nodes whose component is open, in the order they were reached, and the place of each among them.
        let mut open = Vec::new();
        let mut place = vec![NONE; edges.len()];
        // For each node, the lowest place that it is known to reach.
        let mut lowest = vec![NONE; edges.len()];
        // The path of the search, with the number of edges that each node has followed.
        let mut path = Vec::new();
        for root in 0..edges.len() {
            if place[root] == NONE {
                path.push((root, 0));
            }
            while let Some((node, followed)) = path.pop() {
                if place[node] == NONE {
                    (place[node], lowest[node]) = (open.len(), open.len());
                    open.push(node);
                }
                match edges[node].get(followed) {
                    // The edge is looked at again when the search comes back.
                    Some(&next) if place[next] == NONE => path.extend([(node, followed), (next, 0)]),
                    Some(&next) => {
                        if components.index[next] == NONE {
                            lowest[node] = lowest[node].min(lowest[next]);
                        }
                        path.push((node, followed + 1));
                    }
                    None if lowest[node] == place[node] => components.close(open.drain(place[node]..).collect()),
                    None => {}
                }
            }
        }
        components
    }

    fn close(&mut self, mut members: Vec<usize>) {
        members.sort_unstable();
        for &member in &members {
            self.index[member] = self.members.len();
        }
        self.members.push(members);
    }
}
