"""Safe writing, reading text as people save it, figures and animations."""
