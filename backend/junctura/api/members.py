"""The group's members."""

from fastapi import APIRouter

router = APIRouter(tags=["Members"])
