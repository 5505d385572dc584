"""Turns PyTorch's optimizer objects into a job's [optimizer]."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from shardc.errors import Error, quoted, warn
from shardc.job import Section
from shardc.pytorch import torch

Group = Mapping[str, Any]


def _sgd(group: Group) -> Section:
    if not group["momentum"]:
        return {"rule": "sgd"}
    return {"rule": "momentum", "momentum": group["momentum"], "nesterov": group["nesterov"]}


def _adagrad(group: Group) -> Section:
    start = group["initial_accumulator_value"]
    return {"rule": "adagrad", "epsilon": group["eps"], "initial_sum": start}


def _adam(group: Group) -> Section:
    rule = "adamw" if group.get("decoupled_weight_decay") else "adam"
    beta1, beta2 = map(float, group["betas"])
    return {"rule": rule, "beta1": beta1, "beta2": beta2, "epsilon": group["eps"]}


RULES: dict[type, Callable[[Group], Section]] = {
    torch.optim.SGD: _sgd,
    torch.optim.Adagrad: _adagrad,
    torch.optim.Adam: _adam,
    torch.optim.AdamW: lambda group: _adam(group) | {"rule": "adamw"},
    torch.optim.SparseAdam: lambda group: _adam(group) | {"rule": "sparse_adam"},
}
UNSUPPORTED_SETTINGS = ("amsgrad", "dampening", "lr_decay", "maximize")


def _rule_of(optimizer: Any, group: Group) -> Section:
    kind = type(optimizer).__name__
    if used := [key for key in UNSUPPORTED_SETTINGS if group.get(key)]:
        raise Error("optimizer", f"shardc's {kind} lacks `{used[0]}`", "leave it at its default")
    if "initial_lr" in group:
        raise Error(
            "optimizer",
            f"a learning rate scheduler is attached to {kind}, and shardc cannot call it",
            'give a new optimizer, and a schedule such as schedule={"kind": "step", '
            '"every": 1000, "factor": 0.5}',
        )
    rule = RULES[type(optimizer)](group)
    if rule["rule"] == "adagrad":
        # PyTorch fills the sums from the optimizer's own value, whatever a group says.
        rule["initial_sum"] = optimizer.defaults["initial_accumulator_value"]
    return rule | {"lr": float(group["lr"]), "weight_decay": float(group.get("weight_decay", 0))}


def groups_of(given: Any, module: Any) -> list[tuple[Section, list[str]]]:
    """Returns each parameter group's settings, with the names of its parameters."""
    names = {id(parameter): name for name, parameter in module.named_parameters()}
    groups, seen = [], set[str]()
    for optimizer in given if isinstance(given, list | tuple) else [given]:
        if type(optimizer) not in RULES:
            kind = optimizer if isinstance(optimizer, type) else type(optimizer)
            raise Error(
                "optimizer",
                f"shardc lacks the optimizer {kind.__name__}"
                if kind is not optimizer
                else f"{kind.__name__} is a class",
                f"give an instance of {', '.join(kind.__name__ for kind in RULES)}, or a dict "
                'such as {"rule": "ftrl", "lr": 0.1}',
            )
        if any(state.get("step", 1) > 0 for state in optimizer.state.values() if state):
            warn(f"{type(optimizer).__name__} has taken steps, but shardc starts its state afresh")
        for group in optimizer.param_groups:
            if any(id(parameter) not in names for parameter in group["params"]):
                raise Error(
                    "optimizer",
                    f"{type(optimizer).__name__} has a parameter that is not one of the module's",
                    "make the optimizer from this module, and put a loss's own weights in it too",
                )
            own = [names[id(parameter)] for parameter in group["params"]]
            if twice := seen.intersection(own):
                cause = f"two optimizers update {quoted(sorted(twice))}"
                raise Error("optimizer", cause, "give each parameter to one")
            seen.update(own)
            groups.append((_rule_of(optimizer, group), own))
    return groups


def section_of(
    groups: list[tuple[Section, list[str]]], trained: Collection[str], tables: Collection[str]
) -> Section:
    used = [(rule, [name for name in names if name in trained]) for rule, names in groups]
    used = sorted((group for group in used if group[1]), key=lambda group: -len(group[1]))
    lazy = [
        name
        for rule, names in used
        for name in names
        if name in tables
        and (rule["weight_decay"] or rule["rule"] in ("momentum", "adam", "adamw"))
    ]
    if lazy:
        warn(
            f"shardc updates only the rows of {quoted(lazy)} that are in a batch, whereas "
            "PyTorch's momentum and weight decay move the untouched rows too"
        )
    (usual, usual_names), *others = used
    section = dict(usual)
    # Naming the tables' optimizer tells the command that the warning above has been given.
    if set(lazy) & set(usual_names):
        section["tables"] = usual
    if others:
        section["group"] = [{"match": names} | rule for rule, names in others]
    return section
