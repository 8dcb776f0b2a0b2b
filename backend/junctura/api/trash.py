"""Deleting, and undoing it."""

from fastapi import APIRouter

router = APIRouter(tags=["Trash"])
