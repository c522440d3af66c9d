//! Classification of an OWL EL ontology, kept up to date as its axioms change.

peer_flowlog_incremental::main! {
    program: "ontology",
    inputs: [isMainClass, isSubClass, subClassOf, conj, exists, subProp],
    output: taxonomy,
}
