//! A pane's visible text, with its styling, which also tells a hint from a draft.

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cell {
    pub character: char,
    pub faint: bool,
    pub inverse: bool,
    pub bold: bool,
    /// As 0xRRGGBB. `None` is the terminal's own colour.
    pub foreground: Option<u32>,
    pub background: Option<u32>,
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
                [1] => self.style.bold = true,
                [22] => (self.style.faint, self.style.bold) = (false, false),
                [7] => self.style.inverse = true,
                [27] => self.style.inverse = false,
                [code @ 30..=37] => self.style.foreground = Some(palette(code - 30)),
                [code @ 90..=97] => self.style.foreground = Some(palette(code - 82)),
                [code @ 40..=47] => self.style.background = Some(palette(code - 40)),
                [code @ 100..=107] => self.style.background = Some(palette(code - 92)),
                [39] => self.style.foreground = None,
                [49] => self.style.background = None,
                // A colour's own numbers follow, and must not be read as styles.
                [target @ (38 | 48 | 58)] => {
                    let mut number = || params.next().map_or(0, |param| param[0]);
                    let colour = match number() {
                        2 => rgb([number(), number(), number()]),
                        _ => palette(number()),
                    };
                    match target {
                        38 => self.style.foreground = Some(colour),
                        48 => self.style.background = Some(colour),
                        _ => {}
                    }
                }
                _ => {}
            }
        }
    }
}

fn rgb(parts: [u16; 3]) -> u32 {
    parts
        .iter()
        .fold(0, |colour, part| colour << 8 | u32::from(part & 0xff))
}

/// A terminal's 256 colours. The first 16 are a theme's to choose, and ours suit a dark ground.
fn palette(index: u16) -> u32 {
    const NAMED: [u32; 16] = [
        0x3b4449, 0xf07178, 0x7fd88f, 0xe6c36f, 0x73aef5, 0xc99cf0, 0x6fd0d6, 0xc9d1d5, 0x7c8a91,
        0xff959b, 0xa0ebad, 0xf5db96, 0x9cc8ff, 0xdfbaff, 0x98e6ea, 0xffffff,
    ];
    let level = |step: u16| if step == 0 { 0 } else { 55 + 40 * step };
    match index {
        0..16 => NAMED[usize::from(index)],
        16..232 => rgb([36, 6, 1].map(|place| level((index - 16) / place % 6))),
        _ => rgb([8 + 10 * (index.min(255) - 232); 3]),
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
