# Two folders, an archive, modules in a folder of their own, and objects in C and CUDA C++.
FC = pgf90
FFLAGS = -fast -Mcuda=cc70 -Minfo=all -traceback -module ../modules
export FC FFLAGS

all:
	$(MAKE) -C physics
	$(MAKE) -C app
