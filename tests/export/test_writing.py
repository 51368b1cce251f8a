import pickle
import re
import subprocess

import numpy as np
import pytest
import sympy
from matplotlib.mathtext import MathTextParser

from fewterms import Expression
from fewterms._common.wording import column_letters
from fewterms._export import FORMATS
from fewterms._expression.tokens import quote
from tests.export.engines import program
from tests.export.formulas import CALLS, HOSTILE_NAMES, random_expression


def export(text, format, **options):
    return Expression.parse(text, ["x", "y", "T (°C)", "x12"]).export(format, **options)


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("a*x/(b + x)", r"\frac{a \, x}{b + x}"),
        ("y + -2/x", r"y - \frac{2}{x}"),
        ("2*(1/2)*x*3", r"2 \cdot \frac{1}{2} \, x \cdot 3"),
        ("-1.5e-7*x**-0.5", r"-1.5 \times 10^{-7} \, x^{-0.5}"),
        ("1e-7**x", r"\left(1 \times 10^{-7}\right)^{x}"),
        ("(x**2)**3 - (x - y)", r"\left(x^{2}\right)^{3} - \left(x - y\right)"),
        ("log(x12)**2", r"\left(\operatorname{ln}\left(x_{12}\right)\right)^{2}"),
        ("psqrt(`T (°C)`)", r"\sqrt{\left|\mathrm{T\ ({{}^{\circ}}C)}\right|}"),
        ("x*flow*rate**2", r"x \cdot \mathrm{flow} \cdot \mathrm{rate}^{2}"),
        ("pdiv(x, y)", r"\operatorname{pdiv}\left(x, y\right)"),
    ],
)
def test_latex(text, latex):
    assert export(text, "latex") == latex


@pytest.mark.filterwarnings("ignore:Glyph")
def test_latex_typesets_every_operator_and_name():
    for text in CALLS + [quote(name) for name in HOSTILE_NAMES]:
        latex = Expression.parse(text).export("latex")
        known = latex.replace(r"\&", "")  # LaTeX has this escape, but matplotlib lacks it.
        assert MathTextParser("path").parse(f"${known}$").width > 0
        assert not re.search(r"(?<!\\)[$%#&]|\\input|\n", latex)


def test_latex_compiles(tmp_path):
    names = [quote(name) for name in HOSTILE_NAMES if name != "温度"]  # pdfLaTeX has no Chinese.
    greek = "".join(map(chr, [*range(0x391, 0x3A2), *range(0x3A3, 0x3AA), *range(0x3B1, 0x3CA)]))
    names += [f"`{greek}`", "`ϵϑϕϱϖ θερμοκρασία`", "`∆H (kJ mol⁻¹), CO₂ ≥ 5 ℃`"]
    random = np.random.default_rng(3)
    expressions = [Expression.parse(text) for text in [*CALLS, *names, "`ΔΩ é-[m²]`**2"]]
    expressions += [random_expression(random, ["x1", "it's"]) for _ in range(50)]
    body = "\n\n".join(f"${expression.export('latex')}$" for expression in expressions)
    start = r"\documentclass{article}\usepackage{amsmath}\begin{document}"
    (tmp_path / "all.tex").write_text(f"{start}\n{body}\n\\end{{document}}", encoding="utf-8")
    command = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert result.returncode == 0, result.stdout[-600:]


def test_notebooks_get_latex():
    assert Expression.parse("x**2")._repr_latex_() == r"$\displaystyle x^{2}$"


def test_python_reads_as_a_person_would_write_it():
    assert export("2*x - exp(-y)/`T (°C)`", "python").splitlines()[-4:] == [
        "    x = X[0].astype(float)",
        "    y = X[1].astype(float)",
        "    _x2 = X[2].astype(float)  # 'T (\\xb0C)'",
        "    return 2.0*x - np.exp(-y)/_x2",
    ]


def test_excel_points_at_the_given_cells():
    """The check is not COUNT, which skips TRUE and FALSE in Excel, though not in LibreOffice."""
    assert (
        export("exp(-y**2)", "excel") == "=IF(AND(COUNTA(B2)=1,NOT(ISTEXT(B2))),EXP(-(B2^2)),NA())"
    )
    assert export("log(y)", "excel", cells={"y": "$D4"}).endswith(",LN($D4),NA())")
    with pytest.raises(ValueError, match="which cell holds the column 'x'"):
        export("x*y", "excel", cells={"y": "D4"})
    with pytest.raises(ValueError, match="not the address of a cell"):
        export("y", "excel", cells={"y": "D4+1"})


def test_column_letters():
    assert [column_letters(p) for p in (0, 25, 26, 701, 702, 16383)] == (
        ["A", "Z", "AA", "ZZ", "AAA", "XFD"]
    )


@pytest.mark.parametrize(
    ("text", "format", "message"),
    [
        ("+".join("x" * 3000), "excel", "too long for Excel"),
        ("sin(" * 64 + "x" + ")" * 64, "excel", "nests more than"),
        ("plog(" * 100 + "x" + ")" * 100, "excel", "too long for Excel"),
        ("plog(" * 100 + "x" + ")" * 100, "mysql", "For MySQL this formula takes over"),
        ("x", "fortran", "Unknown format 'fortran'. Choose from text, latex"),
    ],
    ids=lambda value: value[:12],
)
def test_what_cannot_be_exported_is_refused(text, format, message):
    with pytest.raises(ValueError, match=message):
        export(text, format)


def test_sympy_has_plain_symbols_and_exact_small_numbers():
    E, i, a = sympy.symbols("E I a")
    result = Expression.parse("a*E**(1/3) - 2*I**2", ["E", "I"]).to_sympy()
    assert result == a * E ** sympy.Rational(1, 3) - 2 * i**2
    assert Expression.parse("9**9**9**9").to_sympy() == sympy.oo


def test_sympy_keeps_protected_operators_whole():
    x, y = sympy.symbols("x y")
    quotient = Expression.parse("pdiv(x, y) + plog(y)").to_sympy()
    assert str(quotient) == "pdiv(x, y) + plog(y)"
    for form in (quotient, quotient.rewrite(sympy.Piecewise), pickle.loads(pickle.dumps(quotient))):
        assert [form.subs({x: 3, y: value}) for value in (0, -1)] == [1, -3]
    assert quotient.diff(y).subs({x: 3, y: -1}) == -4


def test_sympy_and_latex_take_deep_formulas():
    formula = Expression.parse("pdiv(y, 1 + " * 100 + "x" + ")" * 100)
    assert len(formula.to_sympy().atoms(sympy.Function)) == 100
    assert formula.export("latex").count("pdiv") == 100


def test_excel_functions_get_at_most_255_arguments():
    formula = Expression.parse("+".join(f"x{i}" for i in range(300))).export("excel")
    assert re.findall(r"\)=([1-9][0-9]+)", formula) == ["255", "45"]


@pytest.mark.parametrize("format", FORMATS)
def test_any_tree_can_be_written(format):
    random = np.random.default_rng(2)
    for _ in range(200):
        text = random_expression(random, ["x", "y"], depth=5).export(format)
        assert text.count("(") == text.count(")")
        assert "--" not in text  # A comment in SQL, a decrement in C.
