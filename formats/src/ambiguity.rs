//! Warnings about what looks like a mistake in a file, and errors about a file that can be read in two ways.

/// Something that may not be meant as it is read. The reading goes on. The text of a line is in quotes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadWarning {
    /// The line goes on after its last column.
    #[error("the line has more fields than the {0} of a row; surplus fields are ignored")]
    Surplus(usize),
    /// The fields, which are listed, have other names than the columns.
    #[error(
        "the fields {0} do not have the names of the columns, so they are read in order, and those names are no row; \
         rename them, or pick them with `columns` on `.input`"
    )]
    FieldsInOrder(String),
    /// The first line, whose fields are listed, has words where the rows have numbers.
    #[error(
        "the fields {0} are no row and do not have the names of the columns, so they are taken for a header, and the \
         fields are read in order unless `columns` picks them; `headers=true` on `.input` confirms that, and \
         `headers=false` shows what is wrong with the line as a row"
    )]
    WordsAsHeader(String),
    /// A row of Soufflé's text looks like a comment.
    #[error("the line {0} is read as a row, but looks like a comment; `comments=true` on `.input` skips such lines")]
    CommentAsRow(String),
    /// The last line of Soufflé's text is the empty symbol.
    #[error("the blank line is read as the empty symbol; `skip_empty=true` on `.input` skips such lines")]
    BlankAsRow,
    /// All symbols of a column of Soufflé's text are in quotes.
    #[error("the quotes in {0} are read as part of the symbols; `rfc4180=true` on `.input` takes them off")]
    QuotesAsData(String),
}

/// Something that can be read in two ways, which give different rows. The reading stops. The text of a line is in quotes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Ambiguity {
    /// The first line would do as a row, and has words as a header does.
    #[error("the line {0} may be a header or a row")]
    HeaderOrRow(String),
    /// The first line has a word where the rows have a number, and otherwise looks like them.
    #[error("the line {0} may be a header, or a row that has a word in the place of a number")]
    HeaderOrBadRow(String),
    /// A header was promised, and the first line has values.
    #[error("the line {0} should be a header, but looks like a row")]
    RowAsHeader(String),
    /// A line above the header would do as a row.
    #[error("the line {0} may be a title above the header, or a part of the table")]
    TitleOrRow(String),
    /// A later line is equal to the header, and would do as a row.
    #[error("the line {0} may be a row, or the header again")]
    RepeatedHeader(String),
    /// The start of a text is all comments.
    #[error("the start of the file has no row, so a header cannot be told")]
    NoRowInHead,
    /// A line that starts with `#` has the fields of a row.
    #[error("the line {0} may be a comment or a row")]
    CommentOrRow(String),
    /// A line has only empty fields.
    #[error("the line {0} may be a gap, or a row whose values are all empty")]
    GapOrRow(String),
    /// Each delimiter has a blank beside it, and only symbols show that.
    #[error("the blanks in the line {0} may be padding, or part of the symbols")]
    PaddingOrData(String),
    /// Among tabs, some writers quote fields and others never do.
    #[error("the quotes in the line {0} may enclose a field, or be part of a symbol")]
    QuotesOrData(String),
    /// A relation has one symbol, and each line has the same delimiters in it.
    #[error("the line {0} may be one symbol or several fields")]
    SymbolOrFields(String),
    /// All lines go on, and no header says whether with more fields or with more of a value.
    #[error("the line {0} is ambiguous: it has more fields than the {1} of a row, or a value is cut in two")]
    CutValue(String, usize),
    /// Either of two delimiters, here in quotes, makes rows of the lines.
    #[error("the file is ambiguous: its fields may be separated by {0} or by {1}")]
    TwoDelimiters(String, String),
    /// The numbers of the fields were given for a file of another format, and these names say otherwise.
    #[error("the fields {0} have the names of the columns, but `columns` picks them in another way")]
    NamesOrNumbers(String),
}

impl Ambiguity {
    /// The advice that settles the ambiguity.
    pub fn way_out(&self) -> &'static str {
        match self {
            Self::HeaderOrRow(_) => {
                "give `.input` `headers=true` if it is a header, and `headers=false` if it is a row; or start the file \
                 with the names of the columns"
            }
            Self::HeaderOrBadRow(_) => {
                "give `.input` `headers=true` if it is a header; if it is a row, give it a number or remove it"
            }
            Self::RowAsHeader(_) => {
                "add a header to the file; or give `.input` `headers=false` to read this line, and `skip=1` as well to \
                 leave it out"
            }
            Self::TitleOrRow(_) => {
                "`skip=1` on `.input` leaves out one line at the top, and `headers=false` reads all lines as rows"
            }
            Self::RepeatedHeader(_) => {
                "remove the line, or read the parts of the file with a glob; if it is a row, put a field of it in quotes, \
                 or give `.input` `skip=1, headers=false`"
            }
            Self::NoRowInHead => "remove some of its comments, or give `.input` `headers=false`",
            Self::CommentOrRow(_) => {
                "give `.input` `comments=true` to skip the lines that start with `#`, or `comments=false` to read them"
            }
            Self::GapOrRow(_) => {
                "give `.input` `skip_empty=true` to skip such lines, or `skip_empty=false` to read them"
            }
            Self::PaddingOrData(_) => {
                "`rfc4180=true` on `.input` keeps the blanks, and a delimiter such as `delimiter=\", \"` drops them"
            }
            Self::QuotesOrData(_) => "`rfc4180=true` on `.input` takes the quotes off, and `rfc4180=false` keeps them",
            Self::SymbolOrFields(_) => {
                "`columns=\"0\"` on `.input` reads the first field, and `delimiter=\"\\t\"` the whole line"
            }
            Self::CutValue(..) => {
                "`columns` on `.input` or a header picks the fields; else put a symbol in quotes, and write a number \
                 as 1234 or 1.5"
            }
            Self::TwoDelimiters(..) => "give `.input` the `delimiter`, or the file a header",
            Self::NamesOrNumbers(_) => "take `columns` off `.input` to go by the names, or rename the fields",
        }
    }
}
