libphysics.a: constants.o forces.o
	ar rcs $@ $^

forces.o: constants.o

%.o: %.cuf
	$(FC) $(FFLAGS) -c $<
