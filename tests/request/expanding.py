"""Files that become far more than their size on disk.

Each maker takes two numbers, `rows` and `size`, and gives the bytes of a file. Whatever can be read
of that file is `rows` prompts, and prompt number i starts with "Q{i}.".
"""

import gzip
import io
import json
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
SHEET = "xl/worksheets/sheet1.xml"
MAKERS = {}


def maker(ending):
    def register(make):
        MAKERS[make.__name__ + ending] = make
        return make

    return register


def prompts(rows):
    return [f"Q{number}." for number in range(rows)]


def as_json(value):
    return json.dumps(value, separators=(",", ":")).encode()


def array_of(item, count):
    return b"[" + (item + b",") * count + item + b"]"


def lines_with(rows, fields):
    """JSON Lines whose first row also has these fields, which are JSON text."""
    lines = [as_json({"prompt": prompt}) for prompt in prompts(rows)]
    lines[0] = lines[0][:-1] + b"," + fields + b"}"
    return b"\n".join(lines)


@maker(".jsonl")
def objects_in_a_row(rows, size):
    return lines_with(rows, b'"x":' + array_of(b"{}", size))


@maker(".jsonl")
def objects_in_a_text(rows, size):
    return lines_with(rows, b'"stop":"' + array_of(b"{}", size).replace(b"[", b"\\u005b") + b'"')


@maker(".jsonl")
def parts_of_a_response(rows, size):
    return lines_with(rows, b'"response":{"role":"a","content":' + array_of(b"0", size) + b"}")


@maker(".jsonl")
def fields_of_a_row(rows, size):
    return lines_with(rows, b",".join(b'"%x":0' % key for key in range(min(size, 3_000_000))))


@maker(".json")
def shared_text(rows, size):
    return as_json({"context": "a" * size, "prompts": prompts(rows)})


@maker(".json")
def shared_tools(rows, size):
    tools = array_of(b'{"name":"f"}', size // 13)
    return b'{"tools":' + tools + b',"prompts":' + as_json(prompts(rows)) + b"}"


@maker(".json")
def long_column_name(rows, size):
    data = [[prompt, 1] for prompt in prompts(rows)]
    return as_json({"columns": ["prompt", "N" * size], "data": data})


@maker(".json")
def sparse_columns(rows, size):
    columns = {f"c{column}": {"0": 1} for column in range(min(size, 100_000))}
    return as_json({"prompt": dict(enumerate(prompts(rows)))} | columns)


@maker(".jsonl")
def closing_answers(rows, size):
    chats = [[{"from": "human", "value": prompt}] for prompt in prompts(rows)]
    chats[0] += [{"from": "gpt", "value": "a"}] * min(size, 50_000)
    return b"\n".join(as_json({"messages": chat}) for chat in chats)


@maker(".csv")
def wide_header(rows, size):
    return ("prompt" + "," * size + "\n" + "\n".join(prompts(rows))).encode()


@maker(".csv")
def row_of_many_lines(rows, size):
    cells = ("," * 999 + ',"\n"') * (size // 1000)
    return ("prompt,x\n" + "\n".join(prompts(rows)) + cells).encode()


@maker(".csv")
def long_header(rows, size):
    return f"prompt,{'N' * size}\n".encode() + "".join(f"{p},1\n" for p in prompts(rows)).encode()


@maker(".txt.gz")
def blank_lines(rows, size):
    return gzip.compress("\n".join(prompts(rows)).encode() + b"\r" * size, 1)


def parquet(columns, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, compression="zstd", write_statistics=False, **options)
    return file.getvalue()


def repeated(count, size):
    return pa.DictionaryArray.from_arrays(pa.repeat(0, count), ["a" * size])


@maker(".parquet")
def dictionary(rows, size):
    return parquet({"prompt": prompts(rows), "system": repeated(rows, size)})


@maker(".parquet")
def dictionary_that_reads_as_text(rows, size):
    columns = {"prompt": prompts(rows), "system": repeated(rows, size)}
    return parquet(columns, store_schema=False, dictionary_pagesize_limit=1 << 30)


@maker(".parquet")
def dictionary_in_one_list(rows, size):
    lists = pa.ListArray.from_arrays([0, *[5000] * rows], repeated(5000, size))
    return parquet({"prompt": prompts(rows), "x": lists}, dictionary_pagesize_limit=1 << 30)


@maker(".parquet")
def shared_prefixes(rows, size):
    text = pa.array(["a" * min(size, 2_000_000)])
    lists = pa.chunked_array([pa.ListArray.from_arrays([0, 1], text)] * min(rows, 500))
    rest = pa.nulls(rows - len(lists), lists.type)
    return parquet(
        {"prompt": prompts(rows), "x": pa.chunked_array([*lists.chunks, rest])},
        use_dictionary=False,
        column_encoding={"x.list.element": "DELTA_BYTE_ARRAY"},
        data_page_size=1 << 30,
    )


@maker(".parquet")
def run_of_nulls(rows, size):
    size *= 3  # a null takes no room, so more are needed to pass the limit
    lists = pa.ListArray.from_arrays([0, *[size] * rows], pa.nulls(size))
    return parquet({"prompt": prompts(rows), "x": lists})


@maker(".parquet")
def many_columns(rows, size):
    nulls = pa.nulls(rows)
    return parquet({"prompt": prompts(rows)} | {f"c{i}": nulls for i in range(min(size, 3000))})


def workbook(parts):
    """An empty workbook with these parts, each a text or a function of the text that it had."""
    empty = io.BytesIO()
    openpyxl.Workbook().save(empty)
    with zipfile.ZipFile(empty) as archive:
        texts = {name: archive.read(name).decode() for name in archive.namelist()}
    for name, part in parts.items():
        texts[name] = part(texts[name]) if callable(part) else part
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, text in texts.items():
            archive.writestr(name, text)
    return file.getvalue()


def cell(text):
    return f'<c t="inlineStr"><is><t>{text}</t></is></c>'


def sheet(rows, beside="", after="", step=1):
    """A sheet that claims the greatest size, with `beside` after each prompt in its row."""
    body = "".join(
        f'<row r="{2 + place * step}">{cell(prompt)}{beside}</row>'
        for place, prompt in enumerate(prompts(rows))
    )
    return (
        f'<worksheet xmlns="{MAIN}"><dimension ref="A1:XFD1048576"/><sheetData>'
        f'<row r="1">{cell("prompt")}{cell("system")}</row>{body}{after}</sheetData></worksheet>'
    )


@maker(".xlsx")
def far_cells_and_rows(rows, size):
    return workbook({SHEET: sheet(rows, beside='<c r="XFD1"><v>1</v></c>', step=size)})


@maker(".xlsx")
def shared_string(rows, size):
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    listed = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/></Types>'
    return workbook(
        {
            SHEET: sheet(rows, beside='<c t="s"><v>0</v></c>'),
            "xl/sharedStrings.xml": f'<sst xmlns="{MAIN}"><si><t>{"a" * size}</t></si></sst>',
            "[Content_Types].xml": lambda text: text.replace("</Types>", listed),
        }
    )


@maker(".xlsx")
def empty_cells(rows, size):
    return workbook({SHEET: sheet(rows, after="<row>" + "<c/>" * size + "</row>")})


@maker(".xlsx")
def many_styles(rows, size):
    styles = "<xf/>" * size + "</cellXfs>"
    parts = {SHEET: sheet(rows), "xl/styles.xml": lambda text: text.replace("</cellXfs>", styles)}
    return workbook(parts)


def sheets_of_one_part(sheets, xml):
    more = "".join(f'<sheet name="s{i}" sheetId="{i + 2}" r:id="rId1"/>' for i in range(sheets))
    relations = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    book = f'<workbook xmlns="{MAIN}" xmlns:r="{relations}"><sheets>{more}</sheets></workbook>'
    return workbook({SHEET: xml, "xl/workbook.xml": book})
