"""Each case is a program that defines `fn`. It is loaded twice as it is, and once more with one edit."""

import importlib.util
import linecache
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from fourstate.core.tasklist.fingerprints import differing, is_same_function
from fourstate.executors.python.fingerprint import Fingerprint, source

IMPORTS = "import argparse, dataclasses, enum, functools, logging, os, random, re, string, threading, types, pydantic\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    loaded = ["prompts"]

    def load(source):
        """What comes before a line of dashes is the module `prompts`."""
        prompts, _, source = textwrap.dedent(source).rpartition("---\n")
        (tmp_path / "prompts.py").write_text(prompts)
        sys.modules.pop("prompts", None)
        importlib.invalidate_caches()
        linecache.clearcache()
        path = tmp_path / f"module_{os.urandom(4).hex()}.py"
        path.write_text(IMPORTS + source)
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
        loaded.append(path.stem)
        spec.loader.exec_module(module)
        return module

    yield load
    for name in loaded:
        sys.modules.pop(name, None)


def work_of(function, **options):
    return Fingerprint(function, **options).work()


@pytest.mark.parametrize(
    "reading",
    [
        "os.environ['MODEL']",
        "os.getenv('MODEL', 'small')",
        "env('model')",
        "os.path.expandvars('use $MODEL')",
        "'use {MODEL}'.format(**os.environ)",
        "string.Template('use ${MODEL}').substitute(os.environ)",
    ],
)
def test_a_variable_of_the_environment_counts_unless_it_is_a_key_or_the_session_s(load, monkeypatch, reading):
    helper = "def env(name): return os.environ.get(name.upper())"
    fn = load(f"{helper}\ndef fn(item): return {reading}, os.getenv('API_KEY'), os.getenv('TERM')").fn

    def entries(model, other, **options):
        for name, value in {"MODEL": model, "API_KEY": other, "TERM": other}.items():
            monkeypatch.setenv(name, value)
        return work_of(fn, **options).fingerprint

    assert entries("small", "a") == entries("small", "b") != entries("large", "b")
    assert entries("small", "a", ignore=["MODEL"]) == entries("large", "a", ignore=["MODEL"])
    while_set = work_of(fn)
    monkeypatch.delenv("MODEL")
    assert differing(work_of(fn), while_set) == ["os.environ['MODEL']"]


def differences(load, program, **options):
    """`«a|b»` in the program is `a` before the edit, and `b` after it."""
    head, _, rest = program.partition("«")
    choice, _, tail = rest.partition("»")
    before, after = (head + text + tail for text in choice.split("|"))
    first, second, edited = (work_of(load(source).fn, **options) for source in (before, before, after))
    assert first == second
    return differing(first, edited)


FACTORY = "def make(model):\n    return lambda x: (model, x)\n"
BOT = """
class Bot:
    def __init__(self, model, limit=1):
        self.model, self.limit, self.calls, self.lock = model, limit, 0, threading.Lock()
    def use(self, model):
        self.model = model
    def close(self): ...
    @property
    def label(self):
        return self.model.upper()
    def ask(self, x):
        with self.lock:
            self.calls += 1
        return self.label + x
"""
FRAME = "import pandas\ndf = pandas.DataFrame({'t': ['a']})\n"
LANGCHAIN = "from langchain_core.prompts import ChatPromptTemplate, PromptTemplate\n"

EDITS = [
    ("fn = lambda x: x «+|-» 1", "<lambda>"),
    ("«fn, _|_, fn» = lambda x: x + 1, lambda x: x + 2", "<lambda>"),
    ("def fn(x):\n    return f'Say {x«|!r»}'", "fn"),
    ("def fn(x):\n    if x:\n        a()\n«    |»    b()", "fn"),
    ("exec('def fn(x): return x «<|>» 1')", "fn"),
    ("exec('def fn(x): return dict(«a|b»=x)')", "fn"),
    ("@functools.cache\ndef fn(x):\n    return x + «1|2»", "fn"),
    ("M = '«a|b»'\ndef fn(x, model=M): ...", "model"),
    ("fn = functools.partial(print, end='«a|b»')", "end"),
    ("fn = functools.partial(print, {'t': [«0|1»]})", "print[0]['t']"),
    ("fn = '«Say|Shout» {}'.format", "str.format.self"),
    (FACTORY + "fn = make('«small|large»')", "model"),
    (FACTORY + "a, b = make(1), make(2)\nc = «a|b»\ndef fn(x): return a(x), b(x), c(x)", "c"),
    ("def main():\n    prompt = '«a|b»'\n    return lambda x: prompt + x\nfn = main()", "prompt"),
    ("PROMPT = '«a|b»'\ndef fn(x): return [PROMPT + y for y in x]", "PROMPT"),
    ("P = '«a|b»'\ndef fn(x): print(send(P))", "P"),
    ("P = '«a|b»'\ndef fn(x): print(P, file=x)", "P"),
    ("P = '«a|b»'\ndef fn(x):\n    print(P)\n    return P", "P"),
    ("import time\nAGE = «60|90»\ndef fn(x): return x > time.time() - AGE", "AGE"),
    ("TONE = '«a|b»'\ndef fn(x): return x.format(**globals())", "TONE"),
    ("def ask():\n    '«a|b»'\ndef fn(x): return ask.__doc__", "ask.__doc__"),
    ("@functools.singledispatch\ndef fn(x): ...\n@fn.register\ndef _(x: str): return «1|2»", "fn[str]"),
    ("C = {'model': '«a|b»'}\ndef fn(x):\n    C.update({'n': 1}, text=x)\n    return C", "C['model']"),
    ("M = [{'role': 'system', 'content': '«a|b»'}]\ndef fn(x): M.append(x)", "M[0]['content']"),
    (FRAME + "df['t'] = '«a|b»'\ndef fn(x): df.at[x, 'y'] = df.at[x, 't']", "df['t']"),
    ("M = '«a|b»'\ndef fn(x):\n    global M\n    if x: M = 'b'\n    return M", "M"),
    ("C, F = {'m': '«a|b»'}, 'c'\ndef fn(x):\n    if x: C['m'] = F\n    return C['m']", "C['m']"),
    ("OUT = '«a|b».jsonl'\ndef fn(x): open(OUT, 'a').write(x)", "OUT"),
    ("T = «0|0.0»\ndef fn(x): return T", "T"),
    ("def b(x): return x * «2|3»\ndef a(x): return b(a(x))\ndef fn(x): return a(x)", "b"),
    ("HANDLERS = {'a': lambda x: «1|2»}\ndef fn(x): return HANDLERS[x](x)", "HANDLERS['a']"),
    ("def loud(f):\n    return functools.wraps(f)(lambda x: f(x) + '«!|?»')\n@loud\ndef fn(x): return x", "fn"),
    ("P = '«a|b»'\n---\nimport prompts\ndef fn(x): return prompts.P", "prompts.P"),
    ("P = '«a|b»'\n---\nimport prompts\ndef fn(x): return getattr(prompts, x)", "prompts.P"),
    ("P = '«a|b»'\ndef f(): return P\n---\nfrom prompts import f\nP = 'c'\ndef fn(x): return P + f()", "P#2"),
    ("P = '«a|b»'\n---\ndef fn(x):\n    import prompts as p\n    return [p.P for _ in x]", "p.P"),
    ("P = '«a|b»'\nQ = 1\n---\ndef fn(x):\n    from prompts import Q, P\n    return P, Q", "P"),
    (
        "P = '«a|b»'\ndef use(p):\n    global P\n    P = p\n---\nimport prompts\nfn = lambda x: vars(prompts)",
        "prompts.P",
    ),
    ("C = {'model': '«a|b»', 'calls': 0}\ndef fn(x):\n    C['calls'] += 1\n    return dict(C)", "C['model']"),
    ("C = {'a1': «1|2»}\ndef fn(x): return C.get('a' + x)", "C['a1']"),
    ("C = {«|'t': 1»}\ndef fn(x): return C.get('t', 0)", "C['t']"),
    ("C = {'t': «1|2»}\ndef fn(x):\n    c = C.copy()\n    c['x'] = x\n    C.copy().update(c)", "C['t']"),
    ("def fn(x, o={'t': «1|2»}):\n    o = dict(o)\n    o['t'] += 1", "o['t']"),
    ("SHOTS = [('q', '«a|b»')]\ndef fn(x): return [*SHOTS, x]", "SHOTS[0]"),
    ("import datetime\nD = {(datetime.date(«1|2», 1, 1), 'a'): 1}\ndef fn(x): return D[x]", "D"),
    ("WORDS = {'a', '«b|c»'}\ndef fn(x): return x in WORDS", "WORDS"),
    ("ROWS = [{'n': n} for n in range(999)] + [«1|2»]\ndef fn(x): return ROWS[x]", "ROWS"),
    ("SORT_KEY = '«name|title»'\ndef fn(x): return x[SORT_KEY]", "SORT_KEY"),
    ("STOP_TOKEN = '«</s>|<eos>»'\ndef fn(x): return STOP_TOKEN", "STOP_TOKEN"),
    ("R = re.compile('«a|b»')\ndef fn(x): return R.sub('', x)", "R"),
    ("T = string.Template('«a|b» $x')\ndef fn(x): return T.substitute(x=x)", "T.template"),
    ("import jinja2\nT = jinja2.Template('«a|b» {{x}}')\ndef fn(x): return T.render(x=x)", "T.root_render_func"),
    ("args = argparse.Namespace(model='«a|b»')\ndef fn(x): return args.model", "args.model"),
    ("@dataclasses.dataclass\nclass S:\n    t: float = «0|1»\ns = S()\ndef fn(x): return s.t", "s.t"),
    ("class S(pydantic.BaseModel):\n    t: int\ns = S(t=«0|1»)\ndef fn(x): return s.model_dump()", "s.t"),
    ("class A(pydantic.BaseModel):\n    t: int = pydantic.Field(description='«a|b»')\nfn = lambda x: A", "A.t[2]"),
    ("class C:\n    MODEL = '«a|b»'\ndef fn(x): return C.MODEL", "C.MODEL"),
    ("class L(enum.Enum):\n    A = '«a|b»'\ndef fn(x): return list(L)", "L.A"),
    ("class C:\n    def ask(self): return «1|2»\ndef fn(x): return C().ask()", "C.ask"),
    (
        "@dataclasses.dataclass(frozen=True)\nclass A:\n    n: int\n    def __call__(self, x): ...\nfn = A(«1|2»)",
        "self.n",
    ),
    (BOT + "fn = Bot('«a|b»').ask", "self.model"),
    (BOT + "bot = Bot('«a|b»')\ndef fn(x): return bot.ask(x)", "bot.model"),
    (BOT + "bot = Bot('«a|b»')\ndef fn(x): return str(bot)", "bot.model"),
    (BOT + "class Sub(Bot):\n    def ask(self, x): return super().ask(x)\nfn = Sub('«a|b»').ask", "self.model"),
    ("import numpy\nA = numpy.zeros(5000)\nA[2500] = «1|2»\ndef fn(x): return A.dot(x)", "A"),
    ("import pandas\ndf = pandas.DataFrame({'t': ['«a|b»', None]})\nfn = lambda x: df.loc[x, 't']", "df['t']"),
    (LANGCHAIN + "T = PromptTemplate.from_template('«a|b» {x}')\nfn = lambda x: T.format(x=x)", "T.template"),
    (
        LANGCHAIN + "fn = ChatPromptTemplate([('user', '«a|b» {x}')]).pipe(lambda x: x).invoke",
        "self.first.messages[0].prompt.template",
    ),
]


@pytest.mark.parametrize(("program", "name"), EDITS, ids=[name for _, name in EDITS])
def test_an_edit_is_seen_and_named(load, program, name):
    assert differences(load, program) == [name]


NO_CHANGES = [
    "def fn(x):\n    «|'Pads.'  # why»\n    return x",
    "UNUSED = «1|2»\ndef unused(): return UNUSED\ndef fn(x): return x",
    "P = 1\nQ = «1|2»\n---\nimport prompts\ndef fn(x): return prompts.P",
    "args = argparse.Namespace(model='a', limit=«10|5000»)\ndef fn(x): return args.model",
    "C = {'model': 'a', 'limit': «10|5000»}\ndef fn(x): return C['model'], C.get('model')",
    BOT + "bot = Bot('a', «10|5000»)\ndef fn(x): return bot.ask(x)",
    BOT + "bot = Bot('a')\nbot.calls = «0|7»\nfn = bot.ask",
    "calls = «0|7»\ndef fn(x):\n    global calls\n    calls += 1",
    "calls = «0|7»\n---\nimport prompts\ndef fn(x):\n    prompts.calls += 1\n    return prompts.calls",
    "def main():\n    n = «0|7»\n    def fn(x):\n        nonlocal n\n        n += 1\n    return fn\nfn = main()",
    "cache = {«|'a': 1»}\ndef keep(x): cache[x.lower()] = 1\ndef fn(x): return cache.get(x) or keep(x)",
    "account = {'credit': «1|5»}\ndef fn(x):\n    if account['credit']:\n        account['credit'] -= 1",
    "seen = [«|1»]\ndef fn(x):\n    seen.append(x)\n    return len(seen)",
    "groups = {'a': [«|1»]}\ndef fn(x): groups[x].append(x)",
    "def call(x, seen): seen.add(x)\nfn = functools.partial(call, seen={0, «|1»})",
    "log = logging.getLogger('«a|b»')\ndef fn(x): log.info(x)",
    "import time\nt0 = «1.0|2.0»\ndef fn(x):\n    took = time.time() - t0\n    print(took)",
    "ROWS = [«|1»]\ndef fn(x): print(f'{x} of {len(ROWS)}')",
    "LOG = 'run_«1|2».log'\ndef fn(x): open(LOG, 'a').write(x)",
    "STATE = '«idle|busy»'\ndef fn(x):\n    global STATE\n    STATE = 'busy'",
    "RUN = '«a|b»'\ndef fn(x):\n    logging.info('%s', RUN)\n    print(f'{RUN}: {x}')",
    "def make(total):\n    def fn(x): print(x, 'of', total)\n    return fn\nfn = make(«10|5000»)",
    "C = {'model': 'a', 'text': '«a|b»'}\ndef fn(x):\n    C.update(text=x)\n    return C",
    "C = {'a': «1|2»}\ndef fn(x):\n    C.update(text=x)\n    C.update(x)\n    return C",
    "M = [{'role': 'system'}, «|1»]\ndef fn(x):\n    M.append(x)\n    return M",
    FRAME + "df['y'] = «1|2»\ndef fn(x): df.loc[x, 'y'] = df.loc[x, 't']",
    FRAME + "df['y'] = «1|2»\ndef fn(x): df.loc[x] = 1",
    "rng = random.Random(«1|2»)\ndef fn(x): return rng.random()",
    "import itertools\nn = itertools.count(«1|2»)\ndef fn(x): return next(n)",
    "import httpx\nclient = httpx.Client(base_url='http://localhost:«1|2»', verify=False)\nfn = client.get",
    "API_KEY = '«old|new»'\ndef fn(x): return API_KEY",
    "K = 'sk-proj-«abcdefgh1234|ijklmnop5678»'\ndef fn(x): return K",
    "H = {'Authorization': 'Bearer «old|new»', 'Accept': 'x'}\ndef fn(x): return H",
    "URL = 'postgres://me:«old|new»@localhost/db'\ndef fn(x): return URL",
    "class S(pydantic.BaseModel):\n    k: pydantic.SecretStr\ns = S(k='«a|b»')\ndef fn(x): return s",
    "def fn(x): return dict(api_key='sk-proj-«abcdefgh1234|ijklmnop5678»')",
    "C = «{'a': 1, 'b': 2}|{'b': 2, 'a': 1}»\ndef fn(x): return C",
    "«|@functools.cache»\ndef helper(x): return x\ndef fn(x): return helper(x)",
    "def f(): return 1\n---\n«def f(): return 1|from prompts import f»\ndef fn(x): return f()",
    "import pandas\ndf = pandas.DataFrame({'t': ['a']})\n«|df['y'] = 1»\nfn = lambda x: df.loc[x, 't']",
]


@pytest.mark.parametrize("program", NO_CHANGES, ids=range(len(NO_CHANGES)))
def test_this_is_no_change(load, program):
    assert differences(load, program) == []


@pytest.mark.parametrize("name", ["run_id", "S.run_id", "S"])
def test_ignore_takes_a_name_or_a_path(load, name):
    program = "S = {'run_id': «1|2», 'run': 1}\ndef fn(x): return S"
    assert differences(load, program, ignore=[name]) == []
    assert differences(load, program, ignore=["run"]) == ["S['run_id']"]


FILE_READERS = [
    "def fn(x): return open('p/a.txt').read()",
    "P = Path('p/a.txt')\ndef fn(x):\n    with P.open('rb') as file: return file.read()",
    "def fn(x):\n    path = Path(__file__).resolve().parent / 'p' / 'a.txt'\n    return path.read_text()",
    "D = 'p'\n@functools.cache\ndef get(n): return open(os.path.join(D, f'{n}.txt')).read()\nfn = lambda x: get('a')",
    "C = {'one': 'p/a.txt'}\ndef fn(x): return open(C[x], encoding='utf-8').read()",
    "def fn(x): return [Path('p', n + '.txt').read_text() for n in ('a', 'b')]",
    "class B:\n    def __call__(self, x): return open(self.file).read()\nfn = B()\nfn.file = 'p/a.txt'",
    "def fn(x): return open(x, 'w').write(open('p/a.txt').read())",
    "def fn(x): return TextLoader('p/a.txt').load()",
    "def fn(x): return numpy.genfromtxt(fname='p/a.txt')",
    "def fn(x): return Agent.from_config_file(Path('p') / 'a.txt')",
    "def fn(x): return shutil.copy('p/a.txt', x)",
    "def write_up(path): return open(path).read()\nfn = lambda x: write_up('p/a.txt')",
    "def fn(x):\n    path = 'p/a.txt'\n    text = open(path).read()\n    path = x\n    open(path, 'w').write(text)",
    "def fn(x): return x.step('read', Path('p/a.txt').read_text)",
    "def fn(x): return zipfile.ZipFile('p/a.txt').extract(x)",
    "def fn(x): return numpy.memmap('p/a.txt', 'uint8', 'r')[x]",
    "def fn(x):\n    a = ['cat', 'p/a.txt']\n    if x:\n        b = [*a]\n        a = [*b, x]\n    subprocess.run(a)",
    "def fn(x): return ConfigParser().read([x, 'p/a.txt'])",
    "def fn(x): return subprocess.run(f'cat p/a.txt | tool {x}', shell=True)",
    "def fn(x): return open('p/a.txt').read(), subprocess.run(['tool', 'p/a.txt'])",
]
OTHER_USES_OF_FILES = [
    "def fn(x): print(x, file=open('p/a.txt', 'a'))",
    "import shelve\ndef fn(x): return shelve.open('p/a.txt')[x]",
    "def fn(x): return open(x).read(), 'p/a.txt'",
    "P = Path('p/a.txt')\ndef keep(to, x): to.write_text(x)\ndef fn(x): return P.read_text() or keep(P, x)",
    "def fn(x): return open('p/a.txt').read(), os.replace(x, 'p/a.txt')",
    "def fn(x): return faiss.write_index(faiss.read_index('p/a.txt'), 'p/a.txt')",
    "def fn(x): return blob.download_to_filename('p/a.txt'), open('p/a.txt').read()",
    "def fn(x): return shutil.copy(x, 'p/a.txt'), open('p/a.txt').read()",
    "def fn(x): return subprocess.run(['convert', x, '-o', 'p/a.txt']), open('p/a.txt').read()",
    "def fn(x): numpy.memmap('p/a.txt', mode='w+', shape=9)[x] = 1",
    "def fn(x): return sqlite3.connect('p/a.txt')",
    "def fn(x): return subprocess.run(['tool', x, 'p/a.txt']), open('p/a.txt').read()",
    "def fn(x): return zipfile.ZipFile('p/a.txt', 'a').write(x)",
    "def fn(x): return [p.read_text() for p in Path('p').glob('*.txt')], Path('p', x + '.txt').write_text(x)",
    "def fn(x): return dotenv_values('p/a.txt'), set_key('p/a.txt', 'LAST', x)",
    "def fn(x): return agent.run('cat p/a.txt')",
    "def fn(x): return [p.read_text() for p in Path('p').glob('*.txt')], open(f'p/{x}.txt', 'w')",
]


@pytest.mark.parametrize("program", FILE_READERS + OTHER_USES_OF_FILES)
def test_a_file_counts_if_the_code_reads_it_and_does_not_write_it(load, tmp_path, monkeypatch, program):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p").mkdir()
    fn = load(f"from pathlib import Path\n{program}").fn

    def work(text, **options):
        (tmp_path / "p/a.txt").write_text(text)
        return work_of(fn, **options)

    assert work("Say") == work("Say")
    assert differing(work("Say"), work("Shout")) == (["p/a.txt"] if program in FILE_READERS else [])
    assert work("Say", ignore=["p/a.txt"]) == work("Shout", ignore=["p/a.txt"])
    assert work("sk-proj-abcdefgh1234\n") == work("sk-proj-ijklmnop56789\n")


@pytest.mark.parametrize(
    ("call", "counts"),
    [
        ("Agent(instructions=FILE)", True),
        ("[Agent(f'{name}.md') for name in ('a', 'b')]", True),
        ("subprocess.run(['pandoc', x, '--template', FILE])", True),
        ("subprocess.run(['pandoc', x, '--output', FILE])", False),
        ("Report(x).save_as(FILE)", False),
        ("note(FILE, x)", False),
    ],
)
def test_a_file_that_people_write_counts_whatever_it_is_given_to(load, tmp_path, monkeypatch, call, counts):
    monkeypatch.chdir(tmp_path)
    fn = load(f"FILE = 'a.md'\ndef note(to, x): open(to, 'a').write(x)\ndef fn(x): return {call}").fn

    def work(text):
        (tmp_path / "a.md").write_text(text)
        return work_of(fn)

    assert differing(work("Say"), work("Shout")) == (["a.md"] if counts else [])


@pytest.mark.parametrize(
    ("call", "edited"),
    [
        ("subprocess.check_output(f'sh run.sh {x}', shell=True)", "run.sh"),
        ("subprocess.run(shlex.split(f'sh run.sh {x}'))", "run.sh"),
        ("os.popen('sh run.sh ' + x)", "run.sh"),
        ("subprocess.run(['./convert', x])", "convert"),
        ("subprocess.run([sys.executable, 'main.py'], cwd='tools')", "tools/main.py"),
        ("subprocess.run([sys.executable, '-m', 'tools.main', *x])", "tools/main.py"),
        ("subprocess.run(COMMAND + [x])", "tools/helper.py"),
        ("asyncio.create_subprocess_exec('python', 'tools/main.py', x)", "tools/helper.py"),
        ("load_dotenv(), os.environ['MODEL']", ".env"),
        ("open('tokens.txt').read()", "tokens.txt"),
        ("shutil.copytree('tools', x)", "tools/main.py"),
    ],
)
def test_what_a_program_or_a_library_reads_for_the_function_counts(load, tmp_path, monkeypatch, call, edited):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tools").mkdir()
    for name in ("run.sh", "convert", "tools/main.py", "tools/helper.py", ".env", "tokens.txt"):
        (tmp_path / name).write_text("#!/bin/env tool\nimport helper\n")
    fn = load(f"COMMAND = ['python', 'tools/main.py']\ndef fn(x): return {call}").fn
    before = work_of(fn)
    assert before == work_of(fn)
    with open(edited, "a") as file:
        file.write("MODEL=large\n")
    assert differing(before, work_of(fn))


def test_a_key_in_a_dotenv_file_may_be_rotated(load, tmp_path):
    fn = load("def fn(x): return load_dotenv()").fn

    def work(key, model):
        (tmp_path / ".env").write_text(f"export OPENAI_API_KEY={key}\nMODEL={model}\n")
        return work_of(fn)

    assert work("old", "small") == work("new", "small") != work("new", "large")


def test_an_optional_file_counts_as_it_comes_and_goes(load, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fn = load("def fn(x): return os.path.exists('extra.md') and open('extra.md').read()").fn
    without = work_of(fn)
    (tmp_path / "extra.md").write_text("Be brief.")
    assert differing(without, work_of(fn)) == differing(work_of(fn), without) == ["extra.md"]


def test_a_sentence_is_not_taken_for_a_pattern(load):
    assert list(work_of(load("def fn(x): return x.parse('Is it [a] or b?')").fn).fingerprint) == ["fn"]


def test_an_address_or_a_key_is_not_taken_for_a_pattern(load, monkeypatch):
    monkeypatch.setenv("LOGIN", "me hunter/2?")
    program = "URL = 'redis://me:hunter2@db/0?x=1'\ndef fn(x): return x.parse_url(URL), x.load(os.environ['LOGIN'])"
    assert "hunter" not in str(work_of(load(program).fn))


JINJA = "E = jinja2.Environment(loader=jinja2.FileSystemLoader('p'))\n"
FOLDER_READERS = [
    "def root(): return Path(os.getenv('PROMPTS'))\ndef fn(x): return (root() / 'a.txt').read_text()",
    "def path(name): return f'p/{name}.txt'\ndef fn(x): return open(path('a')).read()",
    "def fn(x): return open(os.environ['PROMPTS'] + '/a.txt').read()",
    "def fn(x): return open(os.getenv('NOT_SET', 'p/a.txt')).read()",
    "def fn(x): return open(os.environ.get('NOT_SET') or 'p/a.txt').read()",
    "def fn(x): return open(os.path.expandvars('${PROMPTS}/a.txt')).read()",
    "def fn(x): return (Path.cwd() / 'p' / 'a.txt').read_text()",
    "def fn(x): return (Path.home() / 'p' / 'a.txt').read_text()",
    "def fn(x): return open(os.path.join(os.getcwd(), 'p/a.txt')).read()",
    "def fn(x): return [p.read_text() for p in sorted(Path('p').glob('*.txt'))[:9]]",
    "def fn(x): return [open(p).read() for n, p in enumerate(glob.glob('p/*'))]",
    "def fn(x):\n    for n in [n for n in os.listdir('p') if n]: open(os.path.join('p', n)).read()",
    "from langchain_core.prompts import PromptTemplate\ndef fn(x): return PromptTemplate.from_file('p/a.txt')",
    JINJA + "def fn(x): return E.get_template('main.j2').render()",
    JINJA + "def fn(x): return E.get_template(x).render()",
    JINJA + "T = E.get_template('main.j2')\ndef fn(x): return T.render()",
    f"def fn(x):\n    {JINJA}    return E.get_template('a.txt').render()",
]


@pytest.mark.parametrize("program", FOLDER_READERS)
def test_a_file_counts_if_it_is_found_by_a_variable_a_pattern_or_a_loader(load, tmp_path, monkeypatch, program):
    monkeypatch.setenv("PROMPTS", "p")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p").mkdir()
    (tmp_path / "p/main.j2").write_text("{% include 'a.txt' %}")
    fn = load(f"import glob, jinja2\nfrom pathlib import Path\n{program}").fn

    def work(text):
        (tmp_path / "p/a.txt").write_text(text)
        return work_of(fn)

    assert work("Say") == work("Say")
    assert differing(work("Say"), work("Shout"))


def test_the_methods_of_an_item_s_class_count(load):
    def work(word):
        module = load(f"class Doc:\n    def prompt(self): return '{word}'\nfn = lambda doc: doc.prompt()")
        fingerprint = Fingerprint(module.fn)
        fingerprint.item_classes = {module.Doc, str}
        return fingerprint.work()

    assert differing(work("Say"), work("Shout")) == ["Doc.prompt"]


def test_comments_layout_docstrings_annotations_and_place_do_not_count(load):
    plain = work_of(load("def fn(x):\n    return f'{x:>3}' + 'a'").fn)
    dressed = load('\n\ndef fn(x: int) -> str:\n  "Pads."\n  # why\n  return (f"{x:>3}"\n     + "a")')
    assert plain == work_of(dressed.fn)
    assert plain.code == "def fn(x): > return f({x, f('>3')}) + 'a'"


def test_code_is_the_same_with_and_without_its_source(load):
    source = "P = 1\ndef f(x):\n    'Doc.'\n    return os.path.join(x, P)\ndef fn(x): return [f(y) for y in x]"
    namespace = {"os": os}
    exec(source, namespace)
    assert is_same_function(work_of(namespace["fn"]), work_of(load(source).fn))
    assert not is_same_function(work_of(namespace["fn"]), work_of(load(source.replace("x, P", "P, x")).fn))


def test_a_file_edited_after_import_is_not_taken_for_the_running_code(load):
    stale = load("def fn(x):\n    return x + 1")
    Path(stale.__file__).write_text(IMPORTS + "def fn(x):\n    return x + 2")
    assert not is_same_function(work_of(stale.fn), work_of(load("def fn(x):\n    return x + 2").fn))


def test_it_is_the_same_in_every_process(tmp_path):
    (tmp_path / "job.py").write_text(
        IMPORTS
        + BOT
        + textwrap.dedent("""
            from fourstate.executors.python.fingerprint import Fingerprint
            words = set(string.ascii_letters)
            S = [words, {w: {w, 1} for w in words}, set(map(str, range(999))), {(w, 1) for w in words}, Bot(words)]
            def fn(x): return x in {"a", "b", "c"}, S, object
            print(Fingerprint(fn).work())
        """)
    )
    first, second = (
        subprocess.check_output([sys.executable, tmp_path / "job.py"], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second


def test_long_chains_and_tangles_take_little_time(load):
    helpers = "".join(f"def f{n}(x): return f{n + 1}(x) + f{n // 2}(x)\n" for n in range(1100))
    tangle = "class N: ...\nnodes = [N() for _ in range(40)]\nfor n in nodes: n.others = set(nodes)\n"
    module = load(f"{helpers}{tangle}def f1100(x): return nodes\nfn = f0")
    began = time.process_time()
    assert "f1100" in work_of(module.fn).fingerprint
    assert time.process_time() - began < 10


ADDRESSES = {
    "«https://one.invalid|https://two.invalid»/v1": True,
    "https://one.invalid/deployments/«a|b»": True,
    "http://«localhost:8000|one.invalid»/v1": True,
    "http://«localhost:8000|127.0.0.1:8001»/v1": False,
    "https://«me:old@one.invalid/v1|one.invalid:443/v1/»": False,
}
USERS_OF_A_CLIENT = [
    "def fn(x): return client.chat.completions.create(x)",
    "create = functools.partial(client.chat.completions.create, model='m')\ndef fn(x): return create(x)",
]


@pytest.mark.parametrize("address", ADDRESSES)
@pytest.mark.parametrize("user", USERS_OF_A_CLIENT, ids=["client", "method"])
def test_a_client_counts_by_its_server_alone(load, address, user):
    making = f"openai.OpenAI(base_url='{address}', api_key=os.urandom(8).hex(), http_client=httpx.Client(verify=False))"
    found = differences(load, f"import httpx, openai\nclient = {making}\n{user}")
    assert {name.rpartition(".")[2] for name in found} == ({"base_url"} if ADDRESSES[address] else set())


@pytest.mark.parametrize("making", ["openai.OpenAI()", "OpenAI()"])
def test_a_client_that_the_function_makes_has_the_environment_s_server(load, monkeypatch, making):
    fn = load(f"import openai\nfrom openai import OpenAI\ndef fn(x): return {making}.responses.create(x)").fn

    def work(address):
        monkeypatch.setenv("OPENAI_BASE_URL", address)
        return work_of(fn)

    assert work("http://localhost:1") == work("http://localhost:2")
    assert differing(work("http://localhost:1"), work("https://one.invalid"))


def test_code_that_is_as_it_was_recorded_is_not_parsed_again(load, monkeypatch):
    program = "LIMIT = 3\ndef helper(x): return x > LIMIT\n---\nimport prompts\ndef fn(x): return prompts.helper(x)"
    before = work_of(load(program).fn)
    monkeypatch.setattr(source, "_definitions", {})
    assert Fingerprint(load(program).fn).work(before=before) == before
    assert [code.co_name for code, _ in source._definitions] == ["fn"]  # whose body the log keeps
    assert differing(before, Fingerprint(load(program.replace(">", "<")).fn).work(before=before)) == ["prompts.helper"]
