//! A pane's visible text, with the little styling that tells a hint from a draft.

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cell {
    pub character: char,
    pub faint: bool,
    pub inverse: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Row {
    pub text: String,
    pub cells: Vec<Cell>,
}

#[derive(Clone, Debug, Default)]
pub struct Screen {
    pub rows: Vec<Row>,
    pub width: usize,
    /// The text came with no styling, so a hint looks like typed text.
    pub plain: bool,
    /// How many characters of the agent's input box are not faint, if the multiplexer says.
    pub solid_in_box: Option<usize>,
    /// The pane cannot take a paste, so text must be typed.
    pub keys_only: bool,
}

impl Screen {
    /// From lines of text with SGR escape sequences.
    pub fn from_ansi(text: &str, width: usize) -> Screen {
        let mut builder = ScreenBuilder::default();
        vte::Parser::new().advance(&mut builder, text.as_bytes());
        Screen {
            rows: builder.rows,
            width,
            ..Screen::default()
        }
    }

    /// From text that may lack its blank last rows.
    pub fn from_plain(text: &str, width: Option<usize>, height: usize) -> Screen {
        let mut rows = Screen::from_ansi(&format!("{text}\n"), 0).rows;
        let longest = rows
            .iter()
            .map(|row| row.cells.len())
            .max()
            .unwrap_or_default();
        rows.resize(rows.len().max(height), Row::default());
        Screen {
            rows,
            width: width.unwrap_or(longest),
            plain: true,
            ..Screen::default()
        }
    }

    /// The rows that have anything on them.
    pub fn excerpt(&self) -> String {
        let rows = self.rows.iter().map(|row| row.text.trim_end());
        rows.filter(|row| !row.is_empty())
            .collect::<Vec<_>>()
            .join("\n")
    }
}

#[derive(Default)]
struct ScreenBuilder {
    rows: Vec<Row>,
    row: Row,
    style: Cell,
}

impl vte::Perform for ScreenBuilder {
    fn print(&mut self, character: char) {
        self.row.text.push(character);
        self.row.cells.push(Cell {
            character,
            ..self.style
        });
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\n' => self.rows.push(std::mem::take(&mut self.row)),
            b'\t' => self.print(' '),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &vte::Params, _: &[u8], _: bool, action: char) {
        // Only the SGR sequence, which ends in `m`, sets styles.
        if action != 'm' {
            return;
        }
        let mut params = params.iter();
        while let Some(param) = params.next() {
            match param {
                [0] => self.style = Cell::default(),
                [2] => self.style.faint = true,
                [22] => self.style.faint = false,
                [7] => self.style.inverse = true,
                [27] => self.style.inverse = false,
                // A colour's own numbers follow, and must not be read as styles.
                [38 | 48 | 58] => {
                    let numbers = if params.next() == Some(&[2]) { 3 } else { 1 };
                    params.nth(numbers - 1);
                }
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colour_is_not_taken_for_a_style() {
        let screen = Screen::from_ansi(
            "\x1b[38;5;2ma\x1b[48;2;7;2;2mb\x1b[38;5;7;2mc\nd\x1b[0;7me\n",
            80,
        );
        let styles = screen
            .rows
            .iter()
            .flat_map(|row| &row.cells)
            .map(|cell| (cell.faint, cell.inverse));
        assert_eq!(
            styles.collect::<Vec<_>>(),
            [
                (false, false),
                (false, false),
                (true, false),
                (true, false),
                (false, true)
            ]
        );
    }
}
