"""Analyses that follow a dataset's new files."""

from fastapi import APIRouter

router = APIRouter(tags=["Live"])
