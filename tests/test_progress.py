"""Fits do not depend on what standard error is."""

import io
import logging

import pytest

import pairstat as ps


class ToLog:
    def write(self, text):
        logging.getLogger(__name__).info(text)

    def flush(self):
        pass


def closed():
    stream = io.StringIO()
    stream.close()
    return stream


@pytest.mark.parametrize("stream", [ToLog(), None, closed()])
def test_a_fit_runs_whatever_stands_in_for_standard_error(monkeypatch, stream):
    with monkeypatch.context() as patch:
        patch.setattr("sys.stderr", stream)
        result = ps.BradleyTerry(ps.Comparisons.from_matrix([[0, 7], [3, 0]])).fit()
    assert result.converged
