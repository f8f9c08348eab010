"""The Python interface: takes paths or pandas objects, and joins the parts that never import each other."""
