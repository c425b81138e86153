"""Arguments that several commands take."""

from typing import Annotated

import typer

Catalog = Annotated[
    str, typer.Argument(help="A file, folder or URL of prompts.", show_default=False)
]
RunFolder = Annotated[str, typer.Argument(help="The output folder of a run.", show_default=False)]
Configs = Annotated[
    list[str] | None,
    typer.Option("--config", metavar="NAME|FILE", help="A preset or a YAML file. Later ones win."),
]
Values = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="One setting, such as search.rounds=3."),
]
PromptColumn = Annotated[
    str | None, typer.Option(help="The column of prompts, if not prompt, text or caption.")
]
Encoding = Annotated[
    str | None, typer.Option(help="Of a text file, such as cp1250, if the guess is wrong.")
]
Evaluation = Annotated[
    str | None, typer.Option(metavar="ID", help="Which evaluation, if the folder has several.")
]
Questions = Annotated[
    str | None, typer.Option(metavar="FILE", help="DPG-Bench's or DSG's question file.")
]
RunFolders = Annotated[
    list[str], typer.Argument(help="The output folders of runs.", show_default=False)
]
SETS = "For training sets"
Sure = Annotated[
    float,
    typer.Option(min=0.5, max=1, help="A rewrite's least p_better.", rich_help_panel=SETS),
]
Generator = Annotated[
    str | None, typer.Option(help="Only this generator's runs.", rich_help_panel=SETS)
]
Exclude = Annotated[
    list[str] | None,
    typer.Option(metavar="CATALOG", help="Keep its prompts out.", rich_help_panel=SETS),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def given_options(context: typer.Context) -> dict[str, str]:
    """The flag of each option that the user wrote, by its parameter's name."""
    flags = {str(p.name): p.opts[0] for p in context.command.params if p.opts[0].startswith("-")}
    sources = {name: context.get_parameter_source(name) for name in flags}
    return {name: flags[name] for name, own in sources.items() if own and own.name != "DEFAULT"}


def first_positional(words: list[str]) -> tuple[str, list[str]]:
    """Part a command's own argument from Beam's flags, which may come first as `--flag=value`."""
    place = next((index for index, word in enumerate(words) if not word.startswith("-")), 0)
    return words[place], [*words[:place], *words[place + 1 :]]
