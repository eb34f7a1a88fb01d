import pytest
from kit import config_for

from wouldbe import DataError
from wouldbe.config import load_config
from wouldbe.logs import open_log
from wouldbe.pipeline import validate
from wouldbe.util.private import reveal


@pytest.fixture
def faults():
    """The audit's and the leak checks' warnings and failures, by name."""

    def run(logs, columns=(), policies=None, **settings):
        config = config_for(policies or {"even": {"uniform": True}}, columns, **settings)
        with open_log(logs, load_config(config)) as log:
            try:
                checks = validate(log).checks
            except DataError as error:
                checks = error.checks
        ours = [check for check in checks if check.name.startswith(("audit", "leak"))]
        assert ours, [check.message for check in checks if check.status == "fail"]
        ours = [check.model_copy(update={"message": reveal(check.message)}) for check in ours]
        return {check.name: check for check in ours if check.status in ("warn", "fail")}

    return run
